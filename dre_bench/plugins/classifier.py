"""Using a scikit-learn classifier as a method."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dre_bench.common.classifiers import fit_classifier, labelled, row_weights, weight_keyword
from dre_bench.common.fitting import Build, log_ratios_of
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import Groups, Sampling
from dre_bench.introspection import signature_of
from dre_bench.protocol import Array, Sides, Traits

_FOLDS = 5


def is_classifier(candidate: Any) -> bool:
    """Return whether an object is a classifier that gives probabilities, and not a method in its own right.

    An unfitted ``StackingClassifier`` hides both ``predict_proba`` and ``decision_function``, so its class is asked.
    """
    hides_both = hasattr(type(candidate), "predict_proba") and not hasattr(candidate, "decision_function")
    gives_probabilities = hasattr(candidate, "predict_proba") or hides_both
    if not gives_probabilities or hasattr(candidate, "ratio"):
        return False
    return "seed" not in signature_of(candidate.fit).parameters


@dataclass(frozen=True)
class Classifier:
    """A method whose log ratio is a classifier's log odds plus a constant.

    Class weights, priors and resampling all shift the log odds, by an amount that the classifier's parameters do not
    reveal. So the constant is fitted, to cross-validated log odds.
    """

    build: Build

    @property
    def traits(self) -> Traits:
        keywords = {"groups"}
        if weight_keyword(self.build()):
            keywords.add("sample_weights")
        return Traits(keywords=frozenset(keywords), family="classifier", requires=("sklearn.base",))

    def fit(
        self,
        numerator: Array,
        denominator: Array,
        *,
        seed: int,
        sample_weights: Sides | None = None,
        groups: Groups | None = None,
    ) -> "Odds":
        samples = Sides(numerator, denominator)
        sampling = Sampling(weights=sample_weights, groups=groups)
        folds = Folds.up_to(samples, _FOLDS, np.random.default_rng(seed), sampling)
        whole = self._odds(samples, sample_weights, seed)
        held_out = []
        for fold, (train, test) in enumerate(folds):
            train_sampling, _ = folds.sampling_of(fold)
            model = self._odds(train, train_sampling.weights, seed)
            held_out.append(log_ratios_of(model, test))
        log_odds = Sides(*(side + whole.log_prior_odds for side in folds.join(held_out)))
        shift = _intercept(log_odds, sample_weights)
        return replace(whole, log_prior_odds=whole.log_prior_odds - shift)

    def _odds(self, samples: Sides, weights: Sides | None, seed: int) -> "Odds":
        from sklearn.base import clone

        classifier = clone(self.build(), safe=False)
        _seed(classifier, seed, seen=set())
        log_prior_odds = fit_classifier(classifier, samples, weights)
        rows = sum(map(len, samples))
        return Odds(classifier, log_prior_odds=log_prior_odds, least_chance=1 / rows)


def _seed(value: Any, seed: int, seen: set[int]) -> None:
    """Set every ``random_state`` that is None, in nested estimators, splitters and parameter grids too."""
    if id(value) in seen or isinstance(value, type) or inspect.isroutine(value) or inspect.ismodule(value):
        return
    seen.add(id(value))
    if isinstance(value, list | tuple):
        members = list(value)
    elif isinstance(value, dict):
        members = list(value.values())
    else:
        attributes = dict(getattr(value, "__dict__", {}))
        for name, member in attributes.items():
            if member is None and str(name).endswith("random_state"):
                setattr(value, str(name), seed)
        members = list(attributes.values())
    for member in members:
        _seed(member, seed, seen)


def _intercept(log_odds: Sides, weights: Sides | None) -> float:
    """Return the constant that, added to the log odds, minimises the logistic loss over all rows.

    Every row counts alike. If the two classes were weighted equally, a few held-out probabilities of 0 in the smaller
    one would decide the result.
    """
    from scipy.optimize import brentq
    from scipy.special import expit

    logits, labels = labelled(log_odds)
    reach = np.abs(logits).max() + 50
    counts = row_weights(weights)

    def slope_of_loss(shift: float) -> float:
        residuals = expit(logits + shift) - labels
        return float(np.average(residuals, axis=0, weights=counts))

    return float(brentq(slope_of_loss, -reach, reach))


@dataclass(frozen=True)
class Odds:
    """A fitted classifier's odds, divided by the prior odds."""

    classifier: Any
    log_prior_odds: float
    least_chance: float  # a forest may say 0, which its rows cannot vouch for

    def log_ratio(self, x: Array) -> Array:
        if len(x) == 0:
            return np.empty(0)
        chances = np.asarray(self.classifier.predict_proba(x), np.float64)
        logs = np.log(chances.clip(min=self.least_chance))
        return np.asarray(logs[:, 1] - logs[:, 0] - self.log_prior_odds)

    def ratio(self, x: Array) -> Array:
        return np.exp(self.log_ratio(x))
