"""Choosing what a standing of several sources is of: its suite, its seed and its tasks."""

import shlex
from collections.abc import Sequence
from typing import NoReturn

from dre_bench.bench.harness.description import Run, RunTask
from dre_bench.bench.harness.editions import official_suite
from dre_bench.bench.harness.labels import labelled
from dre_bench.bench.harness.plan import describe_suite
from dre_bench.bench.harness.shipped import SHIPPED_SEED
from dre_bench.bench.results.sources import Source
from dre_bench.plugins.parameters import as_spec
from dre_bench.protocol import FLOOR, TRUTH, InputError, Suite


def official_frame(suite: Suite, seed: int = SHIPPED_SEED) -> Run:
    return describe_suite(suite, seed, list(map(as_spec, suite.datasets)))


def standing_frame(sources: Sequence[Source], seed: int | None = None) -> Run:
    """Describe the suite of the sources' latest runs, with no rows."""
    suite = _common_suite(sources)
    seed = _common_seed(sources, suite, seed)
    latest = [next(run for run in source.runs if (run.suite, run.seed) == (suite, seed)) for source in sources]
    official = official_suite(suite)
    if official is None or all(run.is_changed for run in latest):
        return _own_frame(sources, latest)
    frame = official_frame(official, seed)
    for source, run in zip(sources, latest, strict=True):
        if not (run.is_changed or _is_contained(run, frame)):
            _refuse_edition(source, run, official)
    if seed != SHIPPED_SEED and all(run.edition != frame.edition for run in latest):
        return _within_their_scale(frame, sources)
    return frame


def tasks_outside(sources: Sequence[Source], frame: Run) -> list[RunTask]:
    """Return the tasks of the sources' runs that the frame lacks, such as those of ``--add-dataset``."""
    inside = {task.id for task in frame.tasks}
    return [task for task in newest_tasks(sources, frame).values() if task.id not in inside]


def other_seeds(sources: Sequence[Source], frame: Run) -> list[int]:
    """Return the seeds besides the frame's at which every source holds its suite."""
    return [seed for seed in _shared_seeds(sources, frame.suite) if seed != frame.seed]


def newest_tasks(sources: Sequence[Source], frame: Run) -> dict[str, RunTask]:
    """Return the newest description of each task that was ever run with the frame's suite and seed, by id."""
    tasks: dict[str, RunTask] = {}
    for source in sources:
        for run in source.runs_like(frame):
            for task in run.tasks:
                tasks.setdefault(task.id, task)
    return tasks


def _common_suite(sources: Sequence[Source]) -> str:
    suites = {source.runs[0].suite: source.path for source in sources}
    if len(suites) > 1:
        listed = ", ".join(f"{path} holds {suite}" for suite, path in suites.items())
        raise InputError(f"A standing is of one suite, and {listed}.")
    return next(iter(suites))


def _seeds(source: Source, suite: str) -> list[int]:
    return list(dict.fromkeys(run.seed for run in source.runs if run.suite == suite))


def _shared_seeds(sources: Sequence[Source], suite: str) -> list[int]:
    held = [_seeds(source, suite) for source in sources]
    return [seed for seed in held[0] if all(seed in seeds for seeds in held)] if held else []


def _common_seed(sources: Sequence[Source], suite: str, asked: int | None) -> int:
    """Return the seed that was asked for, or else the most recent one that every source holds."""
    shared = _shared_seeds(sources, suite)
    if asked is None and shared:
        return shared[0]
    if asked is not None and asked in shared:
        return asked
    listed = "; ".join(f"{x.path} has seed {', '.join(map(str, _seeds(x, suite)))}" for x in sources)
    wanted = "one seed" if asked is None else f"seed {asked}"
    raise InputError(f"A standing compares rows on the same data, so all its runs need {wanted}: {listed}.")


def _is_contained(run: Run, frame: Run) -> bool:
    """Return whether a run is of the frame's edition, or of an earlier one whose tasks and errors are all in it."""
    if run.edition == frame.edition:
        return True
    is_earlier = run.edition and frame.edition and 0 < run.edition < frame.edition
    if not is_earlier:
        return False
    errors = {task.id: frame.error_of(task).key for task in frame.tasks}
    return all(errors.get(task.id) == run.error_of(task).key for task in run.tasks if task.kind)


def _within_their_scale(frame: Run, sources: Sequence[Source]) -> Run:
    """Leave out the tasks that an earlier edition's runs lack, at a seed for which the package has no scale."""
    rows = [row for source in sources for run in source.runs_like(frame) for row in run.rows]
    run_with_constant = {task for row in rows if row.method == FLOOR for task in row.cells}
    tasks = [task for task in frame.tasks if task.id in run_with_constant]
    return frame.but(tasks=tasks) if tasks else frame  # with none, the standing says how to add the scale


def _own_frame(sources: Sequence[Source], latest: Sequence[Run]) -> Run:
    """Describe a suite without an edition. Its tasks are those that it has now, whichever runs computed them."""
    frame = latest[0]
    known = newest_tasks(sources, frame)
    ids = dict.fromkeys(task for run in latest for task in (*run.suite_tasks, *(own.id for own in run.tasks)))
    for source, run in zip(sources, latest, strict=True):
        for task in run.tasks:
            other = known[task.id]
            if task.key != other.key or run.error_of(task).key != frame.error_of(other).key:
                raise InputError(
                    f"{source.path} has other code, data or another error for the task {task.label!r} than "
                    "an earlier argument has, so their scores cannot be compared."
                )
    tasks = labelled([known[task] for task in ids if task in known])
    runs = [run for source in sources for run in source.runs_like(frame)]
    trials = _trials_of_scale(runs) or max(run.trials for run in latest)
    return frame.but(tasks=tasks, rows=[], edition=None, trials=trials)


def _trials_of_scale(runs: Sequence[Run]) -> int:
    """Return the most trials that both ends of the scale were run with, or 0 if one was never run."""
    return min(
        max((run.trials for run in runs if any(row.method == end for row in run.rows)), default=0)
        for end in (FLOOR, TRUTH)
    )


def _refuse_edition(source: Source, run: Run, official: Suite) -> NoReturn:
    problem = (
        f"{source.path} holds a run of edition {run.edition or 1} of {official.name}, and the standing is of edition "
        f"{official.edition}."
    )
    if source.kind == "export":
        raise InputError(f"{problem} Open it with the release that wrote it, {run.version}.")
    commands = "\n".join(f"{line} --out {shlex.quote(str(source.path))}" for line in run.command.splitlines())
    raise InputError(f"{problem} `report` still opens it. To place its rows, run it again:\n{commands}")
