"""Declaring a dataset's kind and error, for a suite's standing."""

from typing import Any

from dre_bench.plugins.parameters import as_spec
from dre_bench.protocol import InputError, Metric, Task

# A kind is a column of the standing, beside these.
_TAKEN = {
    *("all", "method", "rank", "score", "low", "high", "seconds", "failed", "blow_ups", "not_run", "composite"),
    *("tuned", "reported", "gain", "gain_low", "gain_high", "wins", "ties", "losses", "edition", "version", "seed"),
    *("mean_rank", "family", "predict_seconds"),
}


def task(dataset: Any, *, kind: str, error: Metric | None = None, about: str = "") -> Task:
    """Give a dataset its kind and its own error, for a suite's standing.

    Parameters
    ----------
    dataset : str, class or object
        Anything that ``use`` takes, or its result, which sets the parameters and the label.
    kind : str
        The standing averages the tasks of each kind, and then the kinds with equal weight.
    error : Metric, optional
        What the standing judges this task by. The default is the suite's first metric.
    about : str
        A sentence that says what the task is, for the standing's page.

    Returns
    -------
    Spec
        A dataset to give to a ``Suite``.
    """
    if not isinstance(kind, str) or not kind.strip() or kind in _TAKEN:
        raise InputError(f"{kind!r} cannot be a kind of task. Give a name that no other column of the standing has.")
    if error is not None and not isinstance(error, Metric):
        raise InputError("A task's error must be a Metric, such as dre_bench.metrics.truth.LOG_ERROR.")
    if error is not None and error.better is None:
        raise InputError(f"{error.name} cannot be a task's error: it is better neither when lower nor when higher.")
    spec = as_spec(dataset)
    declared: dict[str, Any] = {"kind": kind, "heading": kind, "error": error, "about": about}
    return Task(spec.target, spec.params, spec.label, **declared, adds_error=error is not None)
