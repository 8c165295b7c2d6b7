"""The one suite for a paper: tasks of the other suites, in six kinds. They were chosen for breadth, not by who wins."""

from dataclasses import replace
from typing import Any

import numpy as np

from dre_bench.metrics import posterior, truth, weighting
from dre_bench.plugins.registry import built_in_module, built_in_names
from dre_bench.protocol import Metric, Outcome, Spec, Suite

# Kind -> suite -> its tasks, by label or by the value that runs across it.
KINDS: dict[str, dict[str, list[Any]]] = {
    "synthetic laws": {
        "leaderboard": ["shift", "hidden shift", "mixture", "heavy tails", "warped shift", "warped mixture"]
    },
    "far apart": {
        "leaderboard": ["peaked", "chasm", "pairs 40"],
        "far-apart": ["far Gaussians 2", "far mixtures 1", "cubed staircase 4"],
    },
    "mutual information": {
        "beyond-normal": [
            "normal 1, bimodal",
            "additive 0.1",
            "dense 5",
            "two pairs 25, half_cube",
            "two pairs 3, spiral",
            "Student 3 ν=2",
        ]
    },
    "posteriors": {
        "posteriors": [
            "two_moons 1000",
            "gaussian_mixture 1000",
            "gaussian_linear 1000",
            "two_moons 10000",
            "slcp 10000",
        ]
    },
    "policies": {"policies": [5, 8, 16]},
    "real rows": {
        "selection": ["randhie, mild", "randhie, steps", "diamonds, mild", "diamonds, curved", "mnist, steps"],
        "leaderboard": ["digits", "breast cancer"],
    },
}
_FAR_APART = 3  # nats


def _task(source: str, name: Any) -> Spec:
    suite: Suite = built_in_module("suite", source).SUITE
    spec: Spec = next(x for x in suite.datasets if name == (x.label or x.params[suite.across]))
    return replace(spec, label=spec.label or f"{spec.target} {name}")


def _task_error(outcome: Outcome) -> float:
    """Raise its ``revision`` with that of any of these."""
    draw = outcome.draw
    if getattr(draw, "split", None):
        has_rivals = len(draw.test.denominator) > len(draw.test.numerator)
        return (posterior.POSTERIOR_KL if has_rivals else truth.INFORMATION_ERROR).score(outcome)
    if draw.labels is None:
        return (truth.KL_ERROR if truth.TRUE_KL.score(outcome) > _FAR_APART else truth.LOG_ERROR).score(outcome)
    return (weighting.MEAN_ERROR if np.ndim(draw.labels.denominator) > 1 else weighting.VALUE_ERROR).score(outcome)


TASKS = [(kind, source, _task(source, x)) for kind in KINDS for source, names in KINDS[kind].items() for x in names]
SUITE = Suite(
    name="core",
    title="Every method on six kinds of task",
    methods=[*built_in_names("method"), "truth"],
    datasets=[spec for _, _, spec in TASKS],
    metrics=[Metric("task_error", "Each task's own error", _task_error)],
    trials=5,
)
