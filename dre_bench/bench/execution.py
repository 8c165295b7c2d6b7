"""Carrying out a plan in a folder: finding workers, recording the run, and computing what is missing."""

import json
import logging
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from dre_bench.bench.harness.cluster import cluster_slots
from dre_bench.bench.harness.description import Run
from dre_bench.bench.harness.history import read_latest, remember, write_latest
from dre_bench.bench.harness.plan import Plan
from dre_bench.bench.harness.runner import Runner
from dre_bench.bench.harness.shipped import borrow
from dre_bench.bench.harness.slots import LocalSlot, Slot, find_gpus, local_slots, working_gpus
from dre_bench.bench.harness.staleness import review
from dre_bench.bench.harness.store import Store
from dre_bench.bench.results.loading import load
from dre_bench.bench.results.results import Results
from dre_bench.bench.results.sources import folder_source
from dre_bench.common.files import remove_figure
from dre_bench.plugins.components import require_modules
from dre_bench.protocol import InputError

_MOST_JOBS = 4096
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Resources:
    """Where a run's trials are computed, and how long each may take."""

    jobs: int | None = None
    devices: str = "auto"
    timeout: float | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and not 1 <= self.jobs <= _MOST_JOBS:
            raise InputError(f"The number of jobs must be from 1 to {_MOST_JOBS}, not {self.jobs}.")
        if self.timeout is not None and not 0 < self.timeout <= 1e6:
            raise InputError(f"The time-out must be above 0 and at most 1e6 seconds, not {self.timeout}.")
        if self.scheduler and self.devices not in ("auto", "cpu"):
            raise InputError("With a scheduler, devices must be auto or cpu: the workers say which GPUs they have.")


def execute(
    plan: Plan,
    folder: Path,
    resources: Resources,
    *,
    progress: bool,
    owns_folder: bool = False,
    reference: bool = False,
) -> Results:
    """Compute what the folder lacks. Only a run that ``owns_folder`` may replace another suite's description."""
    store = Store(folder)
    store.set_aside(store.damaged, ".damaged")
    review(plan, store)
    if reference:
        plan = replace(plan, run=plan.run.but(shipped=borrow(plan, store)))
    runner = Runner(plan, store, resources.timeout)
    for method in (lane.cell.method for lane in runner.lanes if lane.needs_fits):
        if method.traits.built_in:
            require_modules(method.traits.requires, method.name)
    with ExitStack() as cleanup:
        slots = _slots(resources, cleanup, has_stacks=bool(runner.stacked))
        store.save_marks()
        _record(folder, plan.run, owns_folder=owns_folder)
        if runner.lanes:
            runner.run(slots, progress, insist_on_gpu=resources.devices != "auto")
    return load(plan.run, [folder_source([plan.run], store)])


def _slots(resources: Resources, cleanup: ExitStack, *, has_stacks: bool) -> list[Slot]:
    is_auto = resources.devices == "auto"
    if resources.scheduler:
        slots = cluster_slots(resources.scheduler, resources.jobs, is_auto and has_stacks)
    else:
        # Looking for GPUs means importing torch, which a run with no stacks can do without.
        names = find_gpus("cpu" if is_auto and not has_stacks else resources.devices)
        gpus = [cleanup.enter_context(closing(LocalSlot(name))) for name in names if has_stacks]
        slots = local_slots(resources.jobs, working_gpus(gpus, optional=is_auto))
    for slot in slots:
        cleanup.callback(slot.close)
    return slots


def _record(folder: Path, run: Run, *, owns_folder: bool) -> None:
    """Make a run the folder's latest, and keep the one that it replaces in the history."""
    try:
        earlier = read_latest(folder)
    except InputError:  # there is none, or it is damaged
        earlier = None
    if not owns_folder:  # `compare` draws no figures, and is usually given new data
        if earlier is None or earlier.suite == run.suite:
            write_latest(folder, run)
        return
    if earlier and not earlier.started and earlier.early_keys is None:  # release 0.4 kept no history
        remember(folder, earlier.but(started=run.started - 1))
    remember(folder, run)
    write_latest(folder, run)
    if earlier:
        remove_unused_figures(folder, earlier, run)
        _explain_refits(earlier, run)


def remove_unused_figures(folder: Path, earlier: Run, run: Run) -> None:
    for name in {figure.name for figure in earlier.figures} - {figure.name for figure in run.figures}:
        remove_figure(folder, name)


def _explain_refits(earlier: Run, run: Run) -> None:
    before = _keys(earlier)
    changed = sorted({label for (label, cell), key in _keys(run).items() if before.get((label, cell), key) != key})
    if changed and earlier.version != run.version:
        _log.warning("Another release computed %s otherwise, so those stored fits are not reused.", ", ".join(changed))
    elif changed:
        _log.warning(
            "The code or data behind %s has changed, so stored fits are not reused. A class of yours counts by all the "
            "code in its file and in the modules of yours that it imports: keep it out of a file that you often edit.",
            ", ".join(changed),
        )


def _keys(run: Run) -> dict[tuple[str, str], str]:
    """Return each cell's key, by its row's label and by all else that the user set."""
    keys = {}
    for column, row, cell in run.cells():
        settings = [run.seed, run.tasks[column].id, cell.params, row.budget]
        keys[row.label, json.dumps(settings)] = cell.key
    return keys
