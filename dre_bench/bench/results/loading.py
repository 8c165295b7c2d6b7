"""The one function that loads results, from any sources."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dre_bench.bench.harness.description import Row, Run
from dre_bench.bench.harness.editions import official_suite
from dre_bench.bench.results.joining import Version, versions_of
from dre_bench.bench.results.naming import Lineage, lineages_of, named
from dre_bench.bench.results.pairing import doubtful_draws, require_same_samples, where_it_agrees
from dre_bench.bench.results.results import Results
from dre_bench.bench.results.row_trials import RowTrials
from dre_bench.bench.results.sources import Source, open_source, shipped_source
from dre_bench.protocol import FLOOR


def load(frame: Run, sources: Sequence[Source], *, budget: int = 1) -> Results:
    """Gather the rows that the sources hold for the frame's suite, seed, tasks and metrics.

    If the frame has rows, those are shown. Otherwise each method is, by its row that was tuned with at most ``budget``
    settings. Every other row can be asked for by name. A suite with an edition has the package's rows too.
    """
    notes = [*_missing_stores(sources), *doubtful_draws(frame, sources)]
    shipped: list[Source] = []
    if _has_shipped_rows(frame):
        package, other_rows = where_it_agrees(shipped_source(frame), frame, sources)
        shipped = [package]
        if other_rows:
            notes.append(f"Your libraries draw other rows than the shipped scores are of, for {', '.join(other_rows)}.")
    require_same_samples(frame, [*sources, *shipped])
    found = {}
    for version in versions_of(frame, [*sources, *shipped]):
        row = version.row().but(is_own=_is_own(version, frame, has_shipped=bool(shipped)))
        found[version] = RowTrials(
            row,
            frame,
            _sources_of(version, sources, shipped),
            identity=(row.plain_title, row.key),
            is_current=version.is_current,
        )
    rows = {version: trials.row for version, trials in found.items()}
    lineages = lineages_of(rows)
    representatives = {x for lineage in lineages for x in _representative(lineage, found, budget)}
    names = named(lineages, rows, representatives)
    shown = [version for version in found if version.in_frame]
    if not frame.rows:
        shown = [x for lineage in lineages for x in _shown(lineage, found, representatives)]
        notes += _hidden_results(shown, found, names)
    shown_rows = [names[version] for version in shown]
    floor = next((row.label for row in shown_rows if row.method == FLOOR and not row.is_plug_in), None)
    by_label = {names[version].label: replace(trials, row=names[version]) for version, trials in found.items()}
    return Results(frame.but(rows=shown_rows), by_label, floor, notes)


def load_latest(path: Path, *, with_earlier_runs: bool = True) -> Results:
    """Load a folder's latest run, or the rows of an exported file."""
    source = open_source(path, with_earlier_runs=with_earlier_runs)
    return load(source.runs[0], [source])


def _has_shipped_rows(frame: Run) -> bool:
    return bool(frame.edition or frame.is_changed) and official_suite(frame.suite) is not None


def _is_own(version: Version, frame: Run, *, has_shipped: bool) -> bool:
    row = version.row()
    if has_shipped and not frame.is_changed:
        return not version.is_shipped
    return row.is_own or bool(row.code)


def _sources_of(version: Version, users: Sequence[Source], shipped: Sequence[Source]) -> Sequence[Source]:
    """Return where a row's trials are looked for. A view of one run shows only what that run has."""
    if version.in_frame:
        return users
    own = version.sources
    if shipped and shipped[0] not in own and own[0].kind == "folder":
        return [*(x for x in own if x.kind == "folder"), *shipped, *(x for x in own if x.kind == "export")]
    return own


def _representative(lineage: Lineage, found: dict[Version, RowTrials], budget: int) -> list[Version]:
    """Return the row that stands for a method, if it has one: the finished one that is most tuned within the budget."""
    if in_frame := [version for version in lineage if version.in_frame]:
        return in_frame
    fair = [version for version in lineage if found[version].row.budget <= budget]
    if len(fair) < 2:
        return fair
    return [max(fair, key=lambda version: (found[version].errors.settled.all(), found[version].row.budget))]


def _shown(lineage: Lineage, found: dict[Version, RowTrials], representatives: set[Version]) -> Iterator[Version]:
    """Yield a method's representative, and the user's rows of it that were tuned more."""
    least = max((found[version].row.budget for version in lineage if version in representatives), default=0)
    for version in lineage:
        trials = found[version]
        if not version.is_current:
            continue
        if version in representatives:
            if version.is_users or trials.has_trials:
                yield version
        elif version.is_users and trials.row.budget > least and not trials.is_shipped:
            yield version


def _hidden_results(shown: Sequence[Version], found: dict[Version, RowTrials], names: dict[Version, Row]) -> list[str]:
    """Point to the finished rows that an unfinished one has replaced."""
    unfinished = {found[x].row.plain_title for x in shown if x.is_users and not found[x].errors.settled.all()}
    replaced = [x for x, trials in found.items() if not x.is_current and trials.row.plain_title in unfinished]
    finished = [names[version].title for version in replaced if found[version].errors.settled.all()]
    return (
        [f"Finished rows of earlier code or settings, which --rows shows: {', '.join(finished)}."] if finished else []
    )


def _missing_stores(sources: Sequence[Source]) -> Iterator[str]:
    for source in sources:
        if source.store is None or (source.path / "store").is_dir():
            continue
        if any(cell.key not in run.shipped.trials for run in source.runs for _, _, cell in run.cells()):
            yield f"{source.path} has no folder named store, which holds the results of its rows."
