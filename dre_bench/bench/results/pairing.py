"""Checking that several sources drew the same samples, without which their scores cannot be paired."""

from collections.abc import Iterator, Sequence

from dre_bench.bench.harness.description import Run, RunTask
from dre_bench.bench.harness.drawn import may_be_rounding
from dre_bench.bench.harness.draws import same_rows
from dre_bench.bench.results.sources import Source
from dre_bench.protocol import Array, InputError


def require_same_samples(frame: Run, sources: Sequence[Source]) -> None:
    first: dict[str, tuple[Source, Array]] = {}
    for source in sources if len(sources) > 1 else ():
        for task, signature in _signatures(source, frame):
            other, known = first.setdefault(task.id, (source, signature))
            if not same_rows(known, signature):
                raise InputError(
                    f"{other.description} and {source.description} drew other rows for the task {task.label!r}, "
                    "perhaps with other versions of a library, so their scores cannot be paired."
                )


def doubtful_draws(frame: Run, sources: Sequence[Source]) -> list[str]:
    """Refuse plug-in datasets that clearly drew other data in two sources, and return a note on any that may have.

    A signature is blind to a shift or a factor, and to the truth.
    """
    first: dict[str, tuple[Source, str]] = {}
    doubtful: dict[str, None] = {}
    for source in sources if len(sources) > 1 else ():
        for task, cells in _cells_by_task(source, frame):
            drawn = next(filter(None, map(source.drawn, cells)), None)
            if drawn is None:
                continue
            other, known = first.setdefault(task.id, (source, drawn))
            if known != drawn and not may_be_rounding(known, drawn):
                raise InputError(
                    f"{other.description} and {source.description} drew other data for the task {task.label!r}, so "
                    "their scores cannot be paired."
                )
            if known != drawn:
                doubtful[task.label] = None
    note = f"The sources drew slightly different data for {', '.join(doubtful)}, as another machine's rounding would."
    return [note] if doubtful else []


def where_it_agrees(shipped: Source, frame: Run, sources: Sequence[Source]) -> tuple[Source, list[str]]:
    """Drop the shipped scores on the tasks for which the user's folders drew other rows, and name those tasks.

    An exported file has no say in this.
    """
    own = {task.id: found for x in sources if x.kind == "folder" for task, found in _signatures(x, frame)}
    differing = {
        task.id: task.label
        for task, signature in _signatures(shipped, frame)
        if not same_rows(signature, own.get(task.id, signature))
    }
    unusable = {key for task, cells in _cells_by_task(shipped, frame) if task.id in differing for key in cells}
    return shipped.without(unusable) if unusable else shipped, list(differing.values())


def _cells_by_task(source: Source, frame: Run) -> Iterator[tuple[RunTask, list[str]]]:
    """Yield the keys of a source's cells on each of the frame's tasks, the newest first."""
    rows = [row for run in source.runs_like(frame) for row in run.rows]
    for task in frame.tasks:
        yield task, [row.cells[task.id].key for row in rows if task.id in row.cells]


def _signatures(source: Source, frame: Run) -> Iterator[tuple[RunTask, Array]]:
    for task, cells in _cells_by_task(source, frame):
        signature = next((found for found in map(source.signature, cells) if found is not None), None)
        if signature is not None:
            yield task, signature
