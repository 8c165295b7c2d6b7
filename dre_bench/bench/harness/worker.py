"""The code that runs in a worker process. A task gets all that it needs as arguments, and touches no files."""

import copy
import gc
import json
import pickle
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from dre_bench.bench.harness.draws import checked_draw
from dre_bench.bench.harness.store import FIT, Arrays, Record, few_rows
from dre_bench.common.errors import describe, is_device_error, is_out_of_memory
from dre_bench.common.fitting import fit_each, log_ratios_of, mapping_of
from dre_bench.plugins.identity import is_built_in
from dre_bench.plugins.truth import Truth
from dre_bench.protocol import Array, Declined, Fitted, Metric, Outcome, RelativeDraw, Sides, Status, Traits

Seeds = tuple[int, int, int]


class Done(NamedTuple):
    """What a finished task returns, for the store."""

    records: list[Record]
    arrays: Arrays


class Failure(NamedTuple):
    """The result of a task that failed as a whole."""

    status: Status
    cause: str
    out_of_memory: bool = False
    on_device: bool = False  # the GPU's own error, which can poison the whole process


class Parcel(NamedTuple):
    """A task's pickled inputs. They are pickled separately, so that cells which share one also share its bytes."""

    work: bytes  # how to build the method, or the metrics
    dataset: bytes


def warm_up(parcel: Parcel, modules: Sequence[str], device: str) -> None:
    """Do a task's slow imports beforehand, so that neither the time-out nor the fit's time includes them."""
    known = len(sys.modules)
    gc.disable()  # importing makes little garbage, and much to look through
    try:
        for packed in parcel:
            pickle.loads(packed)  # which runs a plug-in's own imports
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

    An error in a plain method fails that trial alone. An error in a stack is raised, and fails the whole task.
    """
    build_method, build_dataset = map(pickle.loads, parcel)
    method, dataset = build_method(), build_dataset()
    device_name = import_module("torch").cuda.get_device_name() if device != "cpu" else device
    done = Done([], {})
    start_timer = partial(_start_timer, on_cpu_alone=device == "cpu" and Traits.of(method).built_in)

    def fit_together(stack: Sequence[int]) -> None:
        drawn = [checked_draw(dataset, trials[trial][0], trial) for trial in stack]
        if not is_built_in(type(dataset)):  # a generator that it keeps would repeat in a fresh copy, but not here
            checked_draw(dataset, trials[stack[0]][0], stack[0]).require_rows(drawn[0].signature)
        for trial, own in zip(stack, drawn, strict=True):
            done.arrays[f"{trial}/rows"] = own.signature
            if trial == 0 and getattr(own.draw, "true_log_ratio", None) and not isinstance(own.draw, RelativeDraw):
                done.arrays["0/truth"] = few_rows(own.draw.true_log_ratio)
                if own.test.numerator.shape[1] <= 2:
                    done.arrays["0/points"] = few_rows(own.test)
        if isinstance(method, Truth) and (truth := getattr(drawn[0].draw, "true_log_ratio", None)):
            done.arrays.update({f"{stack[0]}/{side}": values for side, values in truth._asdict().items()})
            done.records.append(Record(stack[0], FIT, "ok", device=device_name))
            return
        seeds, elapsed = [trials[trial][1] for trial in stack], start_timer()
        models = fit_each(build_method, [own.train for own in drawn], seeds, device, [own.sampling for own in drawn])
        seconds = elapsed() / len(stack)
        for trial, own, fitted in zip(stack, drawn, models, strict=True):
            record = Record(trial, FIT, "ok", seconds=seconds, stack=len(stack), device=device_name)
            elapsed = start_timer()
            log_ratios = log_ratios_of(fitted, own.test)
            record.predict_seconds = elapsed()
            _keep(fitted, log_ratios, record, done)

    stacks = Traits.of(method).stacks
    for stack in [list(trials)] if stacks else [[trial] for trial in trials]:
        try:
            fit_together(stack)
        except Exception as error:
            if isinstance(error, Declined) and len(stack) == 1:
                done.records.append(Record(stack[0], FIT, "declined", str(error)))
            elif stacks:
                raise
            else:
                done.records.append(Record(stack[0], FIT, "error", describe(error)))
    return done


def score(parcel: Parcel, trials: Mapping[int, tuple[Seeds, Arrays, Sequence[str]]]) -> Done:
    """Compute metrics from stored predictions. Each trial comes with its seeds, predictions and metrics' keys."""
    metrics: Mapping[str, Metric] = pickle.loads(parcel.work)
    dataset = pickle.loads(parcel.dataset)()
    records = []
    for trial, (seeds, stored, keys) in trials.items():
        drawn = checked_draw(dataset, seeds[0], trial)
        if "rows" in stored:
            drawn.require_rows(stored["rows"])
        outcome = Outcome(drawn.draw, Sides(stored["numerator"], stored["denominator"]), seeds[2])
        for key in keys:
            try:
                value = float(metrics[key].score(copy.deepcopy(outcome)))  # a metric may edit what it is given
                if np.isnan(value):
                    raise ValueError(f"The metric {metrics[key].name} gave NaN.")
                records.append(Record(trial, key, "ok", value=value))
            except Exception as error:
                records.append(Record(trial, key, "error", describe(error)))
    return Done(records, {})


def guarded(task: Any, *arguments: Any) -> Any:
    """Run a task, and return any exception as a ``Failure``, since a plug-in's own may not unpickle elsewhere."""
    try:
        return task(*arguments)
    except BaseException as error:
        return Failure("error", describe(error), is_out_of_memory(error), is_device_error(error))


def _start_timer(on_cpu_alone: bool) -> Callable[[], float]:
    """Return a function that gives the seconds since this call.

    With ``on_cpu_alone`` it gives CPU time where that is less, which leaves out waiting for a busy core. Otherwise it
    gives wall time, since CPU time would miss a GPU, or a program that a plug-in starts.
    """
    starts = {clock: clock() for clock in [time.perf_counter, *[time.process_time] * on_cpu_alone]}
    return lambda: min(clock() - start for clock, start in starts.items())


def _keep(model: Fitted, log_ratios: Sides, record: Record, done: Done) -> None:
    """Add a trial's record, predictions and history to ``done``. A log ratio of NaN or +inf marks it diverged."""
    arrays: dict[str, Array] = log_ratios._asdict()
    if bad := sum(int((~(side < np.inf)).sum()) for side in arrays.values()):
        record.status, record.cause = "diverged", f"The log ratio is NaN or +inf on {bad} test rows."
    arrays |= {
        f"history/{name}": np.asarray(series, np.float64) for name, series in mapping_of(model, "history").items()
    }
    record.details = json.loads(json.dumps(dict(mapping_of(model, "details")), default=str))
    done.arrays.update({f"{record.trial}/{name}": array for name, array in arrays.items()})
    done.records.append(record)
