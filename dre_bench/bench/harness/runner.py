"""Running a plan: find what the store lacks, hand it to slots, and store each result as it arrives."""

import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from joblib import Parallel, delayed
from tqdm import tqdm

from dre_bench.bench.harness import worker
from dre_bench.bench.harness.backlog import Backlog, Lane
from dre_bench.bench.harness.draws import same_rows
from dre_bench.bench.harness.plan import Cell, Plan
from dre_bench.bench.harness.slots import NO_PLUG_INS, PlugIns, Slot
from dre_bench.bench.harness.staleness import as_seen_here
from dre_bench.bench.harness.store import FIT, Record, Store
from dre_bench.bench.harness.worker import Done, Failure, Parcel, Stage
from dre_bench.common.progress import progress_bar
from dre_bench.common.provenance import provenance
from dre_bench.plugins.digests import plug_ins_of
from dre_bench.plugins.packing import pack_with_variables
from dre_bench.plugins.reads import Reads
from dre_bench.protocol import Array, InputError

_log = logging.getLogger(__name__)


class Runner:
    def __init__(self, plan: Plan, store: Store, timeout: float | None) -> None:
        self.plan = plan
        self.store = store
        self.timeout = timeout
        self._id = uuid.uuid4().hex
        # Two rows with the same settings share their results.
        cells = {cell.key: cell for cell in plan.cells}.values()
        self.lanes = [lane for cell in cells for lane in self._lanes(cell) if lane.unfinished]
        self.stacked = [lane for lane in self.lanes if lane.needs_fits and lane.cell.method.traits.stacks]
        self._packed: dict[int, bytes] = {}
        self._parcels = {lane: self._parcel(lane) for lane in self.lanes}
        self._next_estimate = 0.0
        self._earlier = {(x.column, n): x.key for x in cells for n in range(plan.trials) if store.settled(x.key, n)}
        self._checked: set[int] = set()
        self._signatures: dict[int, dict[str, Array]] = defaultdict(dict)  # by dataset, those of its first two trials

    def run(self, slots: Sequence[Slot], progress: bool, *, insist_on_gpu: bool = False) -> None:
        """Compute everything that is missing, on these slots.

        If there is a GPU, stacks go only there, since one on a core would be the last to finish. Unless the user
        insists, it gets no stacks of one, and no methods that mostly work on the host.
        """
        devices = [slot.device for slot in slots]
        for lane in self.stacked:
            method = lane.cell.method.build()
            traits = lane.cell.method.traits
            if "cuda" in devices and (insist_on_gpu or (method.stack_size("cuda") > 1 and not traits.host_bound)):
                lane.device = "cuda"
            lane.width = method.stack_size(lane.device)
        self._backlog = Backlog(self.lanes, devices)
        self._provenance = provenance()
        total = sum(lane.unfinished for lane in self.lanes if not lane.needs_fits)
        self._bar = progress_bar(self.plan.run.suite, "trials", total, progress)
        try:
            Parallel(len(slots), backend="threading", batch_size=1)(map(delayed(self._drain), slots))
        finally:
            self._backlog.abandon()
            self._bar.close()

    def _lanes(self, cell: Cell) -> tuple[Lane, Lane]:
        # A time-out is per trial, so trials that need not share a task do not.
        width = None if self.timeout is None else 1
        borrowed = self.plan.run.shipped.trials.get(cell.key, {})
        plug_ins = self._plug_ins(cell)
        scores = Lane(cell, width=width, plug_ins=plug_ins)
        fits = Lane(cell, width=width, plug_ins=plug_ins, scores=scores)
        for trial in range(self.plan.trials):
            if str(trial) in borrowed:
                continue
            if not self.store.settled(cell.key, trial):
                fits.waiting.append(trial)
            elif self._missing_scores(cell, trial):
                scores.waiting.append(trial)
        fits.unfinished = fits.ready
        scores.unfinished = fits.ready + scores.ready
        return fits, scores

    def _plug_ins(self, cell: Cell) -> PlugIns:
        """Return what no other cell may meet in its process. The run counts too: a cluster's worker outlives it."""
        return cell.plug_ins | {self._id} if _recorded_stages(cell) else NO_PLUG_INS

    def _missing_scores(self, cell: Cell, trial: int) -> list[str]:
        return self.store.missing_scores(cell.key, trial, cell.metrics)

    def _parcel(self, lane: Lane) -> Parcel:
        cell = lane.cell
        contents = cell.method.build if lane.needs_fits else cell.metrics, cell.dataset.build
        for content in contents:
            if id(content) not in self._packed:
                try:
                    self._packed[id(content)] = pack_with_variables(content)
                except Exception as error:
                    place = f"{cell.label} on {cell.dataset.name}"
                    raise InputError(f"{place} cannot be sent to a worker: {error}") from error
        work, dataset = (self._packed[id(content)] for content in contents)
        return Parcel(
            stage="fit" if lane.needs_fits else "score",
            work=work,
            dataset=dataset,
            run=self._id,
            recorded=_recorded_stages(cell),
            has_plug_in_dataset=bool(plug_ins_of(cell.dataset.identity)),
        )

    def _drain(self, slot: Slot) -> None:
        plug_ins = NO_PLUG_INS
        while task := self._backlog.take(slot.device, plug_ins):
            lane, trials = task
            plug_ins = lane.plug_ins
            start = time.perf_counter()
            outcome = self._call(slot, lane, trials)
            if isinstance(outcome, Failure) and len(trials) == 1 and not self._backlog.abandoned:
                outcome = self._blame(slot, lane, trials[0], outcome)
            if self._backlog.abandoned:
                return
            if isinstance(outcome, Failure):
                self._retry_narrower(lane, trials, outcome)
                continue
            self._require_stored_rows(lane.cell, trials[0], outcome)
            self.store.add(
                lane.cell.key, outcome.records, outcome.arrays, self._provenance, as_seen_here(outcome.reads)
            )
            self._finish(lane, trials, time.perf_counter() - start)
            self._note_repeated_rows(lane.cell, outcome)

    def _require_stored_rows(self, cell: Cell, trial: int, outcome: Done) -> None:
        """Refuse to pair new fits with earlier ones of other rows. Each dataset is checked once."""
        rows = outcome.arrays.get(f"{trial}/rows")
        earlier = self._earlier.get((cell.column, trial))
        if rows is None or earlier is None or cell.column in self._checked:
            return
        if (stored := self.store.signature(earlier, trial)) is not None and not same_rows(rows, stored):
            raise InputError(
                f"{cell.dataset.name} now draws other rows than the results in {self.store.folder} are of, perhaps "
                "because a library has changed. Those results are kept. Choose another --out."
            )
        self._checked.add(cell.column)

    def _note_repeated_rows(self, cell: Cell, outcome: Done) -> None:
        known = self._signatures[cell.column]
        news = {name: outcome.arrays[name] for name in {"0/rows", "1/rows"} & outcome.arrays.keys() - known.keys()}
        known |= news
        if news and len(known) == 2 and same_rows(*known.values()):
            _log.warning("%s gives every trial the same rows, so the spread is the methods' alone.", cell.dataset.name)

    def _call(self, slot: Slot, lane: Lane, trials: list[int], metric: str | None = None) -> Done | Failure:
        cell = lane.cell
        parcel = self._parcels[lane]
        of_metrics = [name for own in cell.metrics.values() for name in own.requires]
        modules = cell.method.traits.requires if lane.needs_fits else of_metrics
        task: tuple[Any, ...] = worker.fit, parcel, {trial: cell.seeds(trial) for trial in trials}, lane.device
        if not lane.needs_fits:
            work = {
                trial: (cell.seeds(trial), stored, [metric] if metric else self._missing_scores(cell, trial))
                for trial, stored in zip(trials, self.store.predictions(cell.key, trials), strict=True)
            }
            task = worker.score, parcel, work
        timeout = self.timeout and self.timeout * len(trials)
        setup = worker.warm_up, parcel, modules, lane.device
        outcome: Done | Failure = slot.call(setup, task, timeout, lane.plug_ins)
        if isinstance(outcome, Failure) and outcome.ends_run:
            raise InputError(outcome.cause)
        return outcome

    def _blame(self, slot: Slot, lane: Lane, trial: int, failure: Failure) -> Done:
        """Record a trial's failure. Metrics that failed together are tried one at a time, to find the faulty one."""
        stages = [FIT] if lane.needs_fits else self._missing_scores(lane.cell, trial)
        records = []
        reads = Reads()
        for stage in stages:
            alone = failure if len(stages) == 1 else self._call(slot, lane, [trial], stage)
            if isinstance(alone, Failure):
                records.append(Record(trial, stage, alone.status, alone.cause))
            else:
                records += alone.records
                reads = reads.joined(alone.reads)
        return Done(records, {}, reads)

    def _retry_narrower(self, lane: Lane, trials: list[int], failure: Failure) -> None:
        with self._backlog.altering(lane):
            if failure.out_of_memory:
                lane.width = len(trials) // 2
                lane.waiting.extendleft(reversed(trials))
            else:
                lane.suspects.extend(trials)

    def _finish(self, lane: Lane, trials: list[int], seconds: float) -> None:
        to_score = [trial for trial in trials if lane.needs_fits and self._missing_scores(lane.cell, trial)]
        complete = len(trials) - len(to_score)
        with self._backlog.altering(lane):
            lane.unfinished -= len(trials)
            lane.measured_trials += len(trials)
            lane.measured_seconds += seconds
            if lane.scores:
                with self._backlog.altering(lane.scores):
                    lane.scores.waiting.extend(to_score)
                    lane.scores.unfinished -= complete
            self._show_progress(complete)

    def _show_progress(self, complete: int) -> None:
        if not self._bar.disable and (start := time.perf_counter()) >= self._next_estimate:
            left = self._backlog.seconds_left()
            self._bar.set_postfix_str(f"about {tqdm.format_interval(left)} left" if left >= 1 else "", refresh=False)
            self._next_estimate = start + 100 * (time.perf_counter() - start)  # a hundredth of the time, at any size
        self._bar.update(complete)


def _recorded_stages(cell: Cell) -> frozenset[Stage]:
    """Return the stages of a cell that run a plug-in, whose reads must be recorded."""
    runs_plug_in: dict[Stage, bool] = {"fit": bool(cell.plug_ins), "score": bool(cell.plug_in_metrics)}
    return frozenset(stage for stage in runs_plug_in if runs_plug_in[stage])
