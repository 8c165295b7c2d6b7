"""The scale of a standing: its two ends, and the tasks on which they are apart."""

import re
from collections.abc import Sequence

import numpy as np

from dre_bench.bench.harness.description import Run, RunTask
from dre_bench.bench.harness.shipped import SHIPPED_SEED
from dre_bench.bench.reports import comparison, statistics
from dre_bench.bench.results.results import Results
from dre_bench.bench.results.row_trials import NOT_RUN, Outcomes
from dre_bench.protocol import FLOOR, RETRIED, TRUTH, InputError


class NoScaleError(InputError):
    """The results lack what a score is measured by."""


def _is_in_suite(run: Run, task: RunTask) -> bool:
    """Return whether a task counts. One that was added to a suite with an edition does not."""
    return task.kind is not None or not run.edition


def ends_of(results: Results) -> tuple[Outcomes, Outcomes]:
    """Return the errors of ``constant`` and of ``truth``, which must have been run on every task."""
    run = results.run
    columns = [column for column, task in enumerate(run.tasks) if _is_in_suite(run, task)]
    for error in (run.error_of(run.tasks[column]) for column in columns):
        if error.better is None:
            raise NoScaleError(
                f"{run.name} has no standing, since its metric {error.name} is better neither when lower nor when "
                "higher. Put another metric first, or give each dataset an error with dre_bench.task."
            )
    # Without an edition, a task may have no true ratio, and is then left out.
    unfinished = [NOT_RUN, *RETRIED] if run.edition else [NOT_RUN]
    floor = results.end(FLOOR)
    truth = results.end(TRUTH)
    if floor and truth and not any(end.errors.on(columns).tally(*unfinished) for end in (floor, truth)):
        return floor.errors, truth.errors
    raise NoScaleError(_how_to_add_ends(results))


def _how_to_add_ends(results: Results) -> str:
    run = results.run
    causes = list(results.notes)
    if run.edition and run.seed != SHIPPED_SEED:
        causes.insert(0, f"No scores are shipped for seed {run.seed}.")
    typed = re.search(r"--suite ('[^']*'|\S+)", run.command)
    suite = typed[1] if typed else run.suite
    options = f"--seed {run.seed} --method {FLOOR} --method {TRUTH}"
    if not run.edition:
        options = f"--trials {run.trials} {options}"
    return (
        f"{' '.join(causes)} A standing needs {FLOOR} and {TRUTH} on every task: they are the ends of the scale. "
        f"Add them to a run's folder:\npython -m dre_bench run --suite {suite} {options} --out FOLDER"
    ).lstrip()


def left_out_note(run: Run, tasks: Sequence[RunTask]) -> list[str]:
    """Return a sentence on the tasks that were run but are not the suite's, if there are any."""
    labels = ", ".join(task.label for task in tasks)
    return [f"Left out of the standing, as no tasks of {run.name}: {labels}."] if tasks else []


def usable_tasks(run: Run, floor: Outcomes, truth: Outcomes) -> tuple[list[int], list[str]]:
    """Return the positions of the tasks that give a scale, and notes on the others."""
    signs = comparison.signs_of([run.error_of(task) for task in run.tasks])
    with statistics.quiet():
        ranges = ((floor.values - truth.values) * signs).mean(1)
        has_scale = np.isfinite(ranges) & (ranges > 1e-9 * np.abs(floor.values).mean(1))
    inside = [column for column, task in enumerate(run.tasks) if _is_in_suite(run, task)]
    usable = [column for column in inside if has_scale[column]]
    if not usable:
        raise NoScaleError(f"{run.name} has no standing, since {TRUTH} beats {FLOOR} on none of its tasks.")
    notes = left_out_note(run, [task for task in run.tasks if not _is_in_suite(run, task)])
    if flat := [run.tasks[column].label for column in inside if not has_scale[column]]:
        notes.append(f"Left out of the standing, since {TRUTH} does not beat {FLOOR} there: {', '.join(flat)}.")
    return usable, notes


def with_kinds(tasks: Sequence[RunTask]) -> list[RunTask]:
    """Make one kind of the tasks that declare none."""
    kind = "other tasks" if any(task.kind for task in tasks) else "tasks"
    return [task if task.kind else task.but(kind=kind, heading=kind) for task in tasks]
