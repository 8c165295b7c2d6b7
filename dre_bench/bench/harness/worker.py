"""The code that runs in a worker process. A task gets all that it needs as arguments, and touches no files."""

import copy
import gc
import json
import pickle
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np

from dre_bench.bench.harness.drawn import drawn_digest
from dre_bench.bench.harness.draws import Trial, checked_draw
from dre_bench.bench.harness.store import FIT, Arrays, Record, few_rows
from dre_bench.common.errors import describe, is_device_error, is_out_of_memory
from dre_bench.common.fitting import fit_each, log_ratios_of, mapping_of
from dre_bench.plugins.packing import OutdatedModuleError
from dre_bench.plugins.reads import Reads, Recorder
from dre_bench.plugins.truth import Truth
from dre_bench.protocol import Array, Declined, Fitted, Metric, Outcome, RelativeDraw, Sides, Status, Traits

Seeds = tuple[int, int, int]
Stage = Literal["fit", "score"]


class Done(NamedTuple):
    """What a finished task returns, for the store."""

    records: list[Record]
    arrays: Arrays
    reads: Reads


class Failure(NamedTuple):
    """The result of a task that failed as a whole."""

    status: Status
    cause: str
    out_of_memory: bool = False
    on_device: bool = False  # the GPU's own error, which can poison the whole process
    ends_run: bool = False  # no other task could succeed either


class Parcel(NamedTuple):
    """A task's pickled inputs. They are pickled separately, so that cells which share one also share its bytes."""

    stage: Stage
    work: bytes  # how to build the method, or the metrics
    dataset: bytes
    run: str  # tells this run from others that a cluster's worker serves
    recorded: frozenset[Stage]  # the stages that run a plug-in
    has_plug_in_dataset: bool

    def recording(self, stage: Stage) -> AbstractContextManager[None]:
        """Count what is read in this context toward the fits, or toward the scores."""
        return _recorder(self.run, stage).recording() if stage in self.recorded else nullcontext()

    def reads(self) -> Reads:
        return _recorder(self.run, self.stage).reads() if self.stage in self.recorded else Reads()


@lru_cache(maxsize=2)
def _recorder(run: str, stage: Stage) -> Recorder:
    return Recorder()


def warm_up(parcel: Parcel, modules: Sequence[str], device: str) -> None:
    """Do a task's slow imports beforehand, so that the fit's time does not include them."""
    known = len(sys.modules)
    gc.disable()  # importing makes little garbage, and much to look through
    try:
        with parcel.recording("fit"):
            pickle.loads(parcel.dataset)  # which runs a plug-in's own imports
        with parcel.recording(parcel.stage):
            pickle.loads(parcel.work)
            for module in modules:
                import_module(module)
    finally:
        if len(sys.modules) > known:
            gc.freeze()  # or every full collection walks all that was just imported
        gc.enable()
    if device != "cpu":
        probe(device)


def probe(device: str) -> None:
    """Run a small operation on a device. torch also lists GPUs that its build cannot use, and only this shows it."""
    ones = import_module("torch").ones(2, 2, device=device)
    (ones @ ones).sum().item()


def fit(parcel: Parcel, trials: Mapping[int, Seeds], device: str) -> Done:
    """Fit a method to each trial and predict the test rows.

    An error in a plain method fails that trial alone. An error in a stack is raised, and fails the whole task. So is
    a lack of memory, after which the process is replaced.
    """
    with parcel.recording("fit"):
        fitter = _Fitter(parcel, trials, device)
        stacks = fitter.traits.stacks
        for stack in [list(trials)] if stacks else [[trial] for trial in trials]:
            try:
                fitter.fit_together(stack)
            except Exception as error:
                if isinstance(error, Declined) and len(stack) == 1:
                    fitter.add(Record(stack[0], FIT, "declined", str(error)))
                elif stacks or is_out_of_memory(error):
                    raise
                else:
                    fitter.add(Record(stack[0], FIT, "error", describe(error)))
    return Done(fitter.records, fitter.arrays, parcel.reads())


class _Fitter:
    """Fits one task's trials, and gathers their records and arrays."""

    def __init__(self, parcel: Parcel, trials: Mapping[int, Seeds], device: str) -> None:
        self.records: list[Record] = []
        self.arrays: Arrays = {}
        self._build_method = pickle.loads(parcel.work)
        method = self._build_method()
        self.traits = Traits.of(method)
        self._is_truth = isinstance(method, Truth)
        self._dataset = pickle.loads(parcel.dataset)()
        self._has_plug_in_dataset = parcel.has_plug_in_dataset
        self._seeds = trials
        self._device = device
        self._device_name = device if device == "cpu" else import_module("torch").cuda.get_device_name()
        self._digests: dict[int, str] = {}

    def add(self, record: Record) -> None:
        record.drawn = self._digests.get(record.trial, "")
        self.records.append(record)

    def fit_together(self, stack: Sequence[int]) -> None:
        drawn = [self._draw(trial) for trial in stack]
        if self._has_plug_in_dataset:  # a generator that it keeps would repeat in a fresh copy, but not here
            checked_draw(self._dataset, self._seeds[stack[0]][0], stack[0]).require_rows(drawn[0].signature)
        if self._is_truth and (truth := getattr(drawn[0].draw, "true_log_ratio", None)):
            self._keep_arrays(stack[0], truth._asdict())
            self.add(Record(stack[0], FIT, "ok", device=self._device_name))
            return
        samples = [own.train for own in drawn]
        samplings = [own.sampling for own in drawn]
        seeds = [self._seeds[trial][1] for trial in stack]
        elapsed = self._start_timer()
        models = fit_each(self._build_method, samples, seeds, self._device, samplings)
        seconds = elapsed() / len(stack)
        for trial, own, model in zip(stack, drawn, models, strict=True):
            record = Record(trial, FIT, "ok", seconds=seconds, stack=len(stack), device=self._device_name)
            self._predict(model, own.test, record)

    def _draw(self, trial: int) -> Trial:
        drawn = checked_draw(self._dataset, self._seeds[trial][0], trial)
        self._keep_arrays(trial, {"rows": drawn.signature})
        if self._has_plug_in_dataset:
            self._digests[trial] = drawn_digest(drawn)
        truth = getattr(drawn.draw, "true_log_ratio", None)
        if trial == 0 and truth and not isinstance(drawn.draw, RelativeDraw):
            self._keep_arrays(trial, {"truth": few_rows(truth)})
            if drawn.test.numerator.shape[1] <= 2:
                self._keep_arrays(trial, {"points": few_rows(drawn.test)})
        return drawn

    def _predict(self, model: Fitted, test: Sides, record: Record) -> None:
        """Keep a trial's record, predictions and history. A log ratio of NaN or +inf marks it diverged."""
        elapsed = self._start_timer()
        log_ratios = log_ratios_of(model, test)
        record.predict_seconds = elapsed()
        if bad := sum(int((~(side < np.inf)).sum()) for side in log_ratios):
            record.status = "diverged"
            record.cause = f"The log ratio is NaN or +inf on {bad} test rows."
        histories = {f"history/{name}": np.asarray(x, np.float64) for name, x in mapping_of(model, "history").items()}
        record.details = json.loads(json.dumps(dict(mapping_of(model, "details")), default=str))
        self._keep_arrays(record.trial, log_ratios._asdict() | histories)
        self.add(record)

    def _keep_arrays(self, trial: int, arrays: Mapping[str, Array]) -> None:
        self.arrays.update({f"{trial}/{name}": array for name, array in arrays.items()})

    def _start_timer(self) -> Callable[[], float]:
        """Return a function that gives the seconds since this call.

        A built-in on a CPU gets CPU time where that is less, which leaves out waiting for a busy core. Any other fit
        gets wall time, since CPU time would miss a GPU, or a program that a plug-in starts.
        """
        clocks = [time.perf_counter]
        if self._device == "cpu" and self.traits.built_in:
            clocks.append(time.process_time)
        starts = {clock: clock() for clock in clocks}
        return lambda: min(clock() - start for clock, start in starts.items())


def score(parcel: Parcel, trials: Mapping[int, tuple[Seeds, Arrays, Sequence[str]]]) -> Done:
    """Compute metrics from stored predictions. Each trial comes with its seeds, predictions and metrics' keys."""
    metrics: Mapping[str, Metric] = pickle.loads(parcel.work)
    records = []
    with parcel.recording("fit"):  # a dataset may keep what it reads, for later fits
        dataset = pickle.loads(parcel.dataset)()
        for trial, (seeds, stored, keys) in trials.items():
            drawn = checked_draw(dataset, seeds[0], trial)
            if "rows" in stored:
                drawn.require_rows(stored["rows"])
            outcome = Outcome(drawn.draw, Sides(stored["numerator"], stored["denominator"]), seeds[2])
            with parcel.recording("score"):
                records += [_score_one(trial, key, metrics[key], outcome) for key in keys]
    return Done(records, {}, parcel.reads())


def _score_one(trial: int, key: str, metric: Metric, outcome: Outcome) -> Record:
    try:
        value = float(metric.score(copy.deepcopy(outcome)))  # a metric may edit what it is given
        if np.isnan(value):
            raise ValueError(f"The metric {metric.name} gave NaN.")
    except Exception as error:
        if is_out_of_memory(error):
            raise
        return Record(trial, key, "error", describe(error))
    return Record(trial, key, "ok", value=value)


def guarded(task: Any, *arguments: Any) -> Any:
    """Run a task, and return any exception as a ``Failure``, since a plug-in's own may not unpickle elsewhere."""
    try:
        return task(*arguments)
    except OutdatedModuleError as error:
        return Failure("error", str(error), ends_run=True)
    except BaseException as error:
        return Failure("error", describe(error), is_out_of_memory(error), is_device_error(error))
