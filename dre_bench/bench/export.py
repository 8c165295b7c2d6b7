"""Writing rows' results as one small file, which a reviewer can rank and check."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dre_bench.bench.harness.description import Row, Run, ScoredTrial, Scores
from dre_bench.bench.harness.shipped import SHIPPED_SEED
from dre_bench.bench.reports.destination import checked_output
from dre_bench.bench.reports.latex import one_line
from dre_bench.bench.results.archive import Archive, write_archive
from dre_bench.bench.results.frames import standing_frame
from dre_bench.bench.results.loading import load
from dre_bench.bench.results.names import Choice, choose_rows
from dre_bench.bench.results.packing_list import PackingList
from dre_bench.bench.results.results import Results
from dre_bench.bench.results.sources import Source, Trial, open_source
from dre_bench.protocol import FLOOR, TRUTH, InputError

_log = logging.getLogger(__name__)


def export(
    run: str | Path, *, out: str | Path, rows: Choice = (), no_code: bool = False, verbose: bool = False
) -> list[str]:
    """Write rows' scores, settings and source files as one zip archive, for ``leaderboard`` and ``verify``.

    The archive holds no data file and no absolute path.

    Parameters
    ----------
    run : path
        A folder of results. The suite and seed are those of its latest run.
    out : path
        The ``.zip`` file to write.
    rows : str, list or dict, optional
        The rows, as ``leaderboard`` names them, with any new names: ``"my_loss=Ours"``. The default on ``core`` at
        seed 0 is your own rows, and otherwise all. ``constant`` and ``truth`` are added unless the package ships them.
    no_code : bool
        Leave out the source files. ``verify`` cannot check such a file.
    verbose : bool
        Print what was packed.

    Returns
    -------
    list of str
        The names of the archive's members.
    """
    folder = Path(run)
    path = checked_output(out, [".zip"], [folder])
    assert path is not None
    if folder.is_file():
        raise InputError(f"{folder} is a file, and export takes a run's folder.")
    source = open_source(folder)
    results = _chosen(load(standing_frame([source]), [source]), rows)
    files = PackingList(Path(source.runs[0].directory or Path.cwd()))
    description = _description(results, source, files)
    scores = Scores.model_validate(files.scrubbed(_scores(results).model_dump()))
    archive = Archive(description, scores, code={} if no_code else files.contents())
    members = write_archive(path, archive)
    _warn_of_gaps(results, files, has_code=not no_code)
    if verbose:
        titles = ", ".join(row.title for row in description.rows)
        print(one_line(f"Wrote {path} ({path.stat().st_size / 1000:,.0f} kB): {titles}."))
        print(f"It is of {description.name} at seed {description.seed}, and holds:")
        print("\n".join(f"  {one_line(member)}" for member in members))
    return members


def _chosen(results: Results, rows: Choice) -> Results:
    """Show the rows to export, and the ends of the scale where a reader's package lacks them."""
    has_shipped_rows = results.run.edition and results.run.seed == SHIPPED_SEED
    names = choose_rows(results, rows).names
    if not rows:
        wanted = [label for label in names if results.rows[label].is_own or not has_shipped_rows]
        names = dict.fromkeys(label for label in wanted if results.found[label].has_trials)
    if not names:
        raise InputError("The run has no result of a row of your own. Name the rows to export with --rows.")
    if empty := [label for label in names if not results.found[label].has_trials]:
        raise InputError(f"{empty[0]} has no result to export. Run it first.")
    if not has_shipped_rows:
        names |= {end.row.label: None for end in map(results.end, (FLOOR, TRUTH)) if end}
    titles = [name or results.found[label].row.title for label, name in names.items()]
    if len(set(titles)) < len(titles):
        raise InputError(f"The rows' names must differ: {', '.join(titles)}.")
    return results.showing(names)


def _description(results: Results, source: Source, files: PackingList) -> Run:
    run = results.run
    rows = []
    for row in run.rows:
        files.add_code(row.code)
        rows.append(row.but(label=row.title, inputs=files.add_inputs(source.inputs(row))))
    for task in run.tasks:
        files.add_code(task.code)
        for metric in run.metrics:
            files.add_code(run.metric_on(task, metric).code)
    latest = source.runs_like(run)[0]
    run = run.but(rows=rows, version=latest.version, command="", directory="", started=0, shipped=Scores())
    return Run.model_validate(files.scrubbed(run.model_dump()))


def _scores(results: Results) -> Scores:
    origins = [*results.provenance(computed=True), *results.provenance(computed=False)]
    scores = Scores(provenance=list(map(dict, origins)), trials={}, rows={})
    for cell in results.cells():
        trials = {str(number): _scored(trial) for number, trial in enumerate(cell.trials) if trial}
        signatures = [source.signature(cell.key) for source in results.found[cell.row.label].sources]
        signature = next((found for found in signatures if found is not None), None)
        if trials:
            scores.trials[cell.key] = trials
        if signature is not None:
            scores.rows[cell.key] = signature.round(5).tolist()
    return scores


def _scored(trial: Trial) -> ScoredTrial:
    fit = replace(trial.fit, details={})  # which may hold anything
    if fit.status != "ok":
        return ScoredTrial(fit=fit)
    values = {key: score.value for key, score in trial.scores.items() if score.status == "ok"}
    failed = {key: score for key, score in trial.scores.items() if score.status != "ok"}
    return ScoredTrial(fit=fit, scores=values, failed_scores=failed)


def _warn_of_gaps(results: Results, files: PackingList, *, has_code: bool) -> None:
    """Say what will keep a reader from ranking or checking the file."""
    for label, row in results.rows.items():
        errors = results.found[label].errors
        if not errors.settled.all():
            _log.warning("%s will be unranked, since trials have no result (%s).", row.title, errors.failures())
    if not (results.end(FLOOR) and results.end(TRUTH)):
        _log.warning("The run lacks %s or %s, so the file has no standing and cannot be verified.", FLOOR, TRUTH)
    if has_code and (unknown := _without_recipe(results.run.rows)):
        _log.warning(
            "`verify` cannot make %s again. Run it with this release, from a file in ./methods and with plain values "
            "as its parameters.",
            unknown,
        )
    if has_code and files.data:
        _log.warning(
            "The fits read data that is not packed, and that `verify` needs: %s", ", ".join(sorted(files.data))
        )
    if has_code and files.data_outside:
        outside = ", ".join(sorted(files.data_outside))
        _log.warning("The fits read files outside the project's folder, which `verify` will not find: %s", outside)


def _without_recipe(rows: Sequence[Row]) -> str:
    return ", ".join(row.title for row in rows if row.recipe is None)
