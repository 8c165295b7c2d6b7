"""A ratio from a classifier: log r = logit - log(n_nu / n_de), with the numerator as the positive class."""

from typing import Any

import numpy as np

from dre_bench.common.sampling import effective_size
from dre_bench.introspection import signature_of
from dre_bench.protocol import Array, Sides


def labelled(samples: Sides) -> tuple[Array, np.ndarray]:
    """Stack both samples, and return the rows with their labels: 1 for the numerator and 0 for the denominator."""
    labels = np.repeat([1, 0], [len(side) for side in samples])
    return np.concatenate(samples), labels


def sizes(samples: Sides, weights: Sides | None) -> list[float]:
    """Return each sample's number of rows, or its effective sample size if it has weights."""
    if weights is None:
        return [len(side) for side in samples]
    return [effective_size(side) for side in weights]


def row_weights(weights: Sides | None) -> Array | None:
    """Return the weights of the stacked rows, scaled so that each sample's sum to its effective sample size.

    A penalty is then weighed against the evidence that the rows really hold.
    """
    if weights is None:
        return None
    return np.concatenate([side / side.sum() * effective_size(side) for side in weights])


def weight_keyword(classifier: Any) -> str | None:
    """Return the keyword by which a classifier's ``fit`` takes weights for its rows, if it takes any."""
    parameters = signature_of(classifier.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if steps := getattr(classifier, "steps", None):  # a pipeline, whose last step is the classifier
        name, last = steps[-1]
        keyword = weight_keyword(last)
        return f"{name}__{keyword}" if keyword else None
    # A search, a stack or a vote passes the keyword on to all that it holds.
    held = [member for _, member in getattr(classifier, "estimators", ())]
    if not held:
        held = [getattr(classifier, "estimator", None)]
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    is_taken = all(hasattr(member, "fit") and weight_keyword(member) == "sample_weight" for member in held)
    return "sample_weight" if passes_on and is_taken else None


def fit_classifier(classifier: Any, samples: Sides, weights: Sides | None = None, **options: Any) -> float:
    """Fit the classifier, and return the log prior odds, which must be subtracted from its logits."""
    if weights is not None:
        keyword = weight_keyword(classifier) or "sample_weight"
        options[keyword] = row_weights(weights)
    rows, labels = labelled(samples)
    classifier.fit(rows, labels, **options)
    numerator_size, denominator_size = sizes(samples, weights)
    return float(np.log(numerator_size / denominator_size))
