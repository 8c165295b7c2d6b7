"""What runs in a worker. Tasks get all they need as arguments, and touch no files."""

import copy
import gc
import json
import pickle
import sys
import time
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from dre_bench.bench.harness.draws import checked_draw
from dre_bench.bench.harness.store import FIT, Arrays, Record
from dre_bench.common.cross_fitting import fit_each, is_stacked
from dre_bench.common.errors import describe, is_out_of_memory
from dre_bench.plugins.estimator import Model
from dre_bench.protocol import Array, Metric, Outcome, Sides, Status

Seeds = tuple[int, int, int]


class Done(NamedTuple):
    records: list[Record]
    arrays: Arrays


class Failure(NamedTuple):
    """A whole task came to nothing."""

    status: Status
    cause: str
    out_of_memory: bool = False


class Parcel(NamedTuple):
    """Packed apart, so that the parent holds one copy of each however many cells share it."""

    work: bytes  # how to build the method, or the metrics
    dataset: bytes


def warm_up(parcel: Parcel, modules: Sequence[str], device: str) -> None:
    """Slow imports happen here, where neither the time-out nor the fit's clock counts them."""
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
    """A real operation, because torch also counts GPUs that its build cannot use."""
    ones = import_module("torch").ones(2, 2, device=device)
    (ones @ ones).sum().item()


def fit(parcel: Parcel, trials: Mapping[int, Seeds], device: str) -> Done:
    """Fit and predict. A plain method's trials fail one by one; a stack fails as a whole."""
    build_method, build_dataset = map(pickle.loads, parcel)
    dataset = build_dataset()
    device_name = import_module("torch").cuda.get_device_name() if device != "cpu" else device
    done = Done([], {})

    def fit_together(stack: Sequence[int]) -> None:
        _, trains, tests = zip(*(checked_draw(dataset, trials[trial][0], trial) for trial in stack), strict=True)
        start = time.perf_counter()
        models = fit_each(build_method, trains, [trials[trial][1] for trial in stack], device)
        seconds = (time.perf_counter() - start) / len(stack)
        for trial, test, fitted in zip(stack, tests, models, strict=True):
            record = Record(trial, FIT, "ok", seconds=seconds, stack=len(stack), device=device_name)
            _predict(Model(fitted, test.numerator.shape[1]), test, record, done)

    if is_stacked(build_method()):
        fit_together(list(trials))
        return done
    for trial in trials:
        try:
            fit_together([trial])
        except Exception as error:
            done.records.append(Record(trial, FIT, "error", describe(error)))
    return done


def score(parcel: Parcel, trials: Mapping[int, tuple[Seeds, Sides, Sequence[str]]]) -> Done:
    metrics: Mapping[str, Metric] = pickle.loads(parcel.work)
    dataset = pickle.loads(parcel.dataset)()
    records = []
    for trial, (seeds, log_ratio, keys) in trials.items():
        outcome = Outcome(checked_draw(dataset, seeds[0], trial)[0], log_ratio, seeds[2])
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
    """Exceptions come back as text, because a plug-in's own classes need not unpickle elsewhere."""
    try:
        return task(*arguments)
    except BaseException as error:
        return Failure("error", describe(error), is_out_of_memory(error))


def _predict(model: Model, test: Sides, record: Record, done: Done) -> None:
    arrays: dict[str, Array] = dict(zip(Sides._fields, map(model.log_ratio, test), strict=True))
    if bad := sum(int((~(side < np.inf)).sum()) for side in arrays.values()):
        record.status, record.cause = "diverged", f"The log ratio is NaN or +inf on {bad} test rows."
    arrays |= {f"history/{name}": np.asarray(series, np.float64) for name, series in model.history.items()}
    record.details = json.loads(json.dumps(dict(model.details), default=str))
    done.arrays.update({f"{record.trial}/{name}": array for name, array in arrays.items()})
    done.records.append(record)
