"""A classifier in the manner of scikit-learn's, as a method."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from dre_bench.common.classifiers import fit_classifier
from dre_bench.common.fitting import Build
from dre_bench.protocol import Array, Sides, Traits


def is_classifier(candidate: Any) -> bool:
    if not hasattr(candidate, "predict_proba") or hasattr(candidate, "ratio"):
        return False
    return "seed" not in inspect.signature(candidate.fit).parameters


@dataclass(frozen=True)
class Classifier:
    build: Build

    @property
    def traits(self) -> Traits:
        is_weighted = "sample_weight" in inspect.signature(self.build().fit).parameters
        return Traits(keywords=frozenset(["sample_weights"] * is_weighted), requires=("sklearn.base",))

    def fit(self, numerator: Array, denominator: Array, *, seed: int, sample_weights: Sides | None = None) -> "Odds":
        from sklearn.base import clone

        classifier = clone(self.build(), safe=False)
        params = classifier.get_params() if hasattr(classifier, "get_params") else vars(classifier)
        unseeded = {name: seed for name, value in params.items() if name.endswith("random_state") and value is None}
        if unseeded and hasattr(classifier, "set_params"):
            classifier.set_params(**unseeded)
        else:
            vars(classifier).update(unseeded)
        log_prior_odds = fit_classifier(classifier, Sides(numerator, denominator), sample_weights)
        for class_weight in (value for name, value in params.items() if name.endswith("class_weight")):
            if isinstance(class_weight, str):  # "balanced"
                log_prior_odds = 0.0
            elif isinstance(class_weight, dict):
                log_prior_odds += np.log(class_weight.get(1, 1) / class_weight.get(0, 1))
        return Odds(classifier, log_prior_odds, 1 / (len(numerator) + len(denominator)))


@dataclass(frozen=True)
class Odds:
    classifier: Any
    log_prior_odds: float
    least_chance: float  # a forest may say 0, which its rows cannot vouch for

    def log_ratio(self, x: Array) -> Array:
        if len(x) == 0:
            return np.empty(0)
        logs = np.log(np.asarray(self.classifier.predict_proba(x), np.float64).clip(self.least_chance))
        return np.asarray(logs[:, 1] - logs[:, 0] - self.log_prior_odds)

    def ratio(self, x: Array) -> Array:
        return np.exp(self.log_ratio(x))
