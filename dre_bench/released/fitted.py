"""Classes and functions that only earlier releases' pickles refer to. Those pickles hold scikit-learn's objects."""

import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from dre_bench.protocol import Array

# scikit-learn 1.8 pickled its losses under this name, which 1.9 no longer registers.
sys.modules.setdefault("_loss", import_module("sklearn._loss._loss"))


@dataclass(frozen=True)
class Logit:
    """A classifier's log odds, less the log prior odds."""

    classifier: Any
    log_prior_odds: float

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.classifier.decision_function(x) - self.log_prior_odds, np.float64)


def _weighted_sum(members: list[tuple[float, Any]], x: Array) -> Array:
    """Return the log ratio of an earlier release's `auto`: the weighted sum of its members' log ratios."""
    return sum((share * model.log_ratio(x) for share, model in members), np.zeros(len(x)))


def _log_ratio(numerator: Any, denominator: Any, x: Array) -> Array:
    """Return the log ratio of an earlier release's `mixture_ratio`: the difference of two log densities."""
    return np.asarray(numerator.score_samples(x) - denominator.score_samples(x))
