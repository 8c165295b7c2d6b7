"""Checking an exported file, by fitting a random sample of its tasks again."""

import logging
import os
import random
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd

from dre_bench.bench.harness.description import Row, Run
from dre_bench.bench.harness.draws import same_rows
from dre_bench.bench.harness.history import write_latest
from dre_bench.bench.reports import comparison, formats
from dre_bench.bench.reports.entries import Block, ReportTable, entries
from dre_bench.bench.reports.latex import one_line
from dre_bench.bench.results.archive import Archive, is_inside, read_archive
from dre_bench.bench.results.frames import standing_frame
from dre_bench.bench.results.loading import load, load_latest
from dre_bench.bench.results.results import Results
from dre_bench.bench.results.row_trials import Outcomes, RowTrials
from dre_bench.bench.results.sources import Source
from dre_bench.bench.standing.scale import NoScaleError
from dre_bench.bench.standing.standing import Standing
from dre_bench.common.files import atomic
from dre_bench.plugins.digests import content_hash
from dre_bench.protocol import FLOOR, RETRIED, TRUTH, Array, InputError

_CONFIDENCE = 0.95
_log = logging.getLogger(__name__)


def tolerance(tasks: int) -> float:
    """Return the mean distance between task scores that rounding explains, as measured in docs/publishing.md."""
    return float(0.01 + 0.04 / np.sqrt(tasks))


def verify(file: str | Path, *, trust: bool = False, tasks: int = 6, verbose: bool = False) -> pd.DataFrame:
    """Fit a random sample of an exported file's tasks again with its own code, and compare the scores.

    Parameters
    ----------
    file : path
        A file that ``export`` wrote.
    trust : bool
        Allow the file's code to run, with all your rights. Without this, the error lists that code and nothing runs.
    tasks : int
        How many tasks to fit. This machine picks them.
    verbose : bool
        Show progress, and print the comparison.

    Returns
    -------
    pandas.DataFrame
        A line for each row: its mean task score on the sample as ``reported`` and as ``refitted``, the mean
        ``distance`` between those task scores, the ``tolerance`` for it, and whether it ``agrees``. ``attrs`` holds
        the ``tasks`` that were picked.

    Raises
    ------
    InputError
        Without ``trust``, for a damaged file, or if code or data is missing.
    """
    path = Path(file)
    if tasks < 1:
        raise InputError(f"--tasks must be at least 1, not {tasks}.")
    archive = read_archive(path)
    if not trust:
        raise InputError(_what_would_run(path, archive))
    source = Source(path, "export", [archive.run], [archive.scores])
    standing = _standing_of(source)
    _require_code(path, archive, standing)
    rows = archive.run.rows
    claimed = {row.label: _claims(row, source, standing) for row in rows}
    candidates = _finished_tasks(path, rows, claimed)
    columns = sorted(random.SystemRandom().sample(candidates, min(tasks, len(candidates))))
    sample = [standing.tasks[column] for column in columns]
    refitted = _refit(source, archive, standing.run.but(tasks=sample, rows=rows), progress=verbose)
    scores = {
        row.title: _task_scores(standing, columns, claimed[row.label].on(columns), refitted.found[row.label])
        for row in rows
    }
    frame = pd.DataFrame(list(map(_judged, scores.values())), pd.Index(list(scores), name="method"))
    frame.attrs = {"tasks": [task.label for task in sample]}
    faults = [*_other_methods(rows, refitted), *_hidden_tasks(source, archive, standing)]
    if faults:
        frame["agrees"] = False
    if verbose:
        print(_as_text(frame, scores, len(candidates), refitted, faults))
    else:
        for fault in faults:
            _log.warning("%s", fault)
    return frame


def _standing_of(source: Source) -> Standing:
    try:
        return Standing(load(standing_frame([source]), [source]))
    except NoScaleError:
        raise InputError(
            f"{source.path} has no standing, and verify compares task scores. Its author must export {FLOOR} and "
            f"{TRUTH} too, on a suite whose error is better when lower or higher."
        ) from None


def _other_methods(rows: Sequence[Row], refitted: Results) -> Iterator[str]:
    """Name each row whose recipe makes something else than the code that the file lists for it."""
    for row in rows:
        made = refitted.rows[row.label]
        files = [{Path(path).name for path in own.code} for own in (row, made)]
        if (row.method, row.is_plug_in) != (made.method, made.is_plug_in) or not files[0] <= files[1]:
            yield f"The file says that {row.title} is {_origin(row)}, but its recipe makes {_origin(made)}."


def _origin(row: Row) -> str:
    if not row.is_plug_in:
        return f"the built-in {row.method}"
    files = sorted(Path(path).name for path in row.code)
    return f"{row.method}, from {', '.join(files) or 'an installed package'}"


def _hidden_tasks(source: Source, archive: Archive, standing: Standing) -> Iterator[str]:
    """Name the tasks that the file's own scale leaves out of the standing, though the truth leads on them here."""
    counted = {task.id for task in standing.tasks}
    left_out = [task for task in standing.run.tasks if task.id not in counted]
    ends = [row for row in archive.run.rows if row.method in (FLOOR, TRUTH)]
    if not (left_out and ends):
        return
    refitted = _refit(source, archive, standing.run.but(tasks=left_out, rows=ends), progress=False)
    with suppress(NoScaleError):
        labels = ", ".join(task.label for task in Standing(refitted).tasks)
        yield f"The file's scores leave {labels} out of the standing, but here {TRUTH} does beat {FLOOR} there."


def _what_would_run(path: Path, archive: Archive) -> str:
    files = [f"  code/{one_line(name)} ({len(content):,} bytes)" for name, content in archive.code.items()]
    return "\n".join(
        [
            f"verify runs a stranger's code with all your rights, so it needs --trust. First read these in {path}:",
            "  run.json, whose recipes name the code to call",
            *files,
        ]
    )


def _require_code(path: Path, archive: Archive, standing: Standing) -> None:
    run = standing.run
    parts = [(row.title, row.recipe, row.code) for row in archive.run.rows]
    for task in [] if run.edition else run.tasks:
        error = run.error_of(task)
        parts += [(task.label, task.recipe, task.code), (error.name, error.recipe, error.code)]
    for name, recipe, code in parts:
        if missing := code.keys() - archive.code.keys():
            raise InputError(one_line(f"{path} lacks the code of {name}: {min(missing)}. Ask its author for it."))
        if recipe is None:
            raise InputError(one_line(f"{path} does not say how to make {name} again, so it cannot be checked."))


def _claims(row: Row, source: Source, standing: Standing) -> Outcomes:
    """Return a row's errors on the standing's tasks as the file has them, even if the package has the row too."""
    return RowTrials(row, standing.run.but(tasks=standing.tasks), [source], identity=(row.title, row.key)).errors


def _finished_tasks(path: Path, rows: Sequence[Row], claimed: dict[str, Outcomes]) -> list[int]:
    methods = [row for row in rows if row.method not in (FLOOR, TRUTH) or row.is_plug_in] or rows
    finished = sorted({int(column) for row in methods for column in np.flatnonzero(claimed[row.label].settled)})
    if not finished:
        raise InputError(f"{path} holds no finished task to check.")
    return finished


def _refit(source: Source, archive: Archive, run: Run, *, progress: bool) -> Results:
    """Unpack the code to a temporary folder, and fit the run's rows there in a new process."""
    path = source.path
    with tempfile.TemporaryDirectory(prefix="dre_bench-") as name:
        scratch = Path(name)
        project = scratch / "project"
        project.mkdir()
        for member, content in {**dict(_data_files(path, archive)), **archive.code}.items():
            with atomic(project / member) as stream:
                stream.write(content)
        write_latest(scratch, run)
        command = [sys.executable, "-P", "-m", "dre_bench.bench.refitting", str(scratch)]
        if progress:
            command.append("--progress")
        search_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(search_path)}
        status = subprocess.run(command, cwd=project, env=environment, stdout=subprocess.DEVNULL).returncode
        if status:
            reason = scratch / "reason.txt"
            cause = reason.read_text("utf-8") if reason.exists() else f"Its process ended with the status {status}."
            raise InputError(f"The rows of {path} could not be fitted here. {cause}")
        refitted = load_latest(scratch / "results", with_earlier_runs=False)
        _require_same_samples(source, run, refitted)
    return refitted


def _data_files(path: Path, archive: Archive) -> Iterator[tuple[str, bytes]]:
    """Yield the files that the fits read and the archive lacks, from the reviewer's own folder."""
    inputs = {name: digest for row in archive.run.rows for name, digest in row.inputs.items()}
    for name in sorted(inputs.keys() - archive.code.keys()):
        if not (is_inside(name) and Path(name).is_file() and content_hash(Path(name)) == inputs[name]):
            raise InputError(
                one_line(
                    f"The fits in {path} read {name}, which it does not hold. Put the author's copy in this folder."
                )
            )
        yield name, Path(name).read_bytes()


def _require_same_samples(source: Source, run: Run, refitted: Results) -> None:
    rows = {row.label: row for row in run.rows}
    for cell in refitted.cells():
        task = run.tasks[cell.column]
        theirs = rows[cell.row.label].cells.get(task.id)
        reported = source.signature(theirs.key) if theirs else None
        own = refitted.found[cell.row.label].sources[0].signature(cell.key)
        if reported is not None and own is not None and not same_rows(reported, own):
            raise InputError(
                f"This machine draws other rows for the task {task.label!r} than {source.path} is of, so the scores "
                "cannot be compared. Install the versions of the libraries that its scores.json names."
            )


def _task_scores(standing: Standing, columns: list[int], claimed: Outcomes, refitted: RowTrials) -> pd.DataFrame:
    """Return a row's task scores as reported and as refitted, on the tasks that it claims to have finished."""
    for column in np.flatnonzero(claimed.settled & ~refitted.errors.settled):
        records = [record for trial in refitted.trials[column] if trial for record in trial.scores.values()]
        cause = next((record.cause for record in records if record.status in RETRIED), "")
        task = standing.tasks[columns[column]].label
        raise InputError(one_line(f"{refitted.row.title} could not be fitted here, on the task {task!r}. {cause}"))
    tasks = [standing.tasks[column] for column in columns]
    signs = comparison.signs_of([standing.run.error_of(task) for task in tasks])
    floor = standing.floor.on(columns)
    constant = standing.scorer.constant[columns].mean(1)
    truth = standing.scorer.truth[columns].mean(1)

    def scores(outcomes: Outcomes) -> Array:
        errors = comparison.as_counted(outcomes, floor, signs).mean(1)
        return np.asarray(((constant - errors) / (constant - truth)).clip(-1, 1))

    frame = pd.DataFrame({"reported": scores(claimed), "refitted": scores(refitted.errors)})
    return frame.set_axis([task.label for task in tasks])[claimed.settled]


def _judged(scores: pd.DataFrame) -> dict[str, float | bool]:
    distance = (scores["reported"] - scores["refitted"]).abs().mean(skipna=False)
    allowed = tolerance(max(len(scores), 1))
    means = {"reported": scores["reported"].mean(), "refitted": scores["refitted"].mean()}
    return means | {"distance": distance, "tolerance": allowed, "agrees": bool(scores.empty or distance <= allowed)}


def _as_text(
    frame: pd.DataFrame, scores: dict[str, pd.DataFrame], total: int, refitted: Results, faults: list[str]
) -> str:
    lines = [
        entries(title, task, f"{reported:z.3f}", f"{refitted:z.3f}")
        for title, own in scores.items()
        for task, reported, refitted in own.itertuples()
    ]
    verdicts = []
    for made, (title, distance, allowed) in zip(
        refitted.run.rows, frame[["distance", "tolerance"]].itertuples(), strict=True
    ):
        if not scores[title].empty:
            verdicts.append(
                f"{title} was fitted as {_origin(made)}. Its task scores differ by {distance:.3f} on average, and "
                f"rounding explains up to {allowed:.3f}."
            )
    verdicts += [
        *faults,
        "The file agrees with the refit." if frame["agrees"].all() else "The file DOES NOT AGREE with the refit.",
    ]
    block = Block("", entries("method", "task", "reported", "refitted"), lines)
    table = formats.as_text([ReportTable("Task scores", _on_limits(len(frame.attrs["tasks"]), total), [block])])
    return "\n\n".join([table, *(textwrap.fill(one_line(verdict), 100) for verdict in verdicts)])


def _on_limits(sampled: int, total: int) -> str:
    """Say what the check could have missed."""
    sentences = [
        f"These are {sampled} of {total} tasks, picked at random. The smallest inflation of the score that this check "
        f"could have found is {tolerance(sampled):.3f}, spread evenly over the tasks."
    ]
    if sampled < total:
        misses = {count: comb(total - count, sampled) / comb(total, sampled) for count in range(1, total + 1)}
        altered = min(count for count, chance in misses.items() if chance <= 1 - _CONFIDENCE)
        sentences.append(
            f"If fewer than {altered} tasks were altered, it could well miss them all: --tasks picks more."
        )
    sentences.append("Passing does not rule out that a method was fitted to the public seed.")
    return " ".join(sentences)
