"""A ratio from a classifier: log r = logit - log(n_nu / n_de), with the numerator as the positive class."""

from typing import Any

import numpy as np

from dre_bench.common.sampling import effective_size
from dre_bench.introspection import signature_of
from dre_bench.protocol import Array, Sides


def labelled(samples: Sides) -> tuple[Array, np.ndarray]:
    """Stack both samples, and return the rows with their labels: 1 for the numerator and 0 for the denominator."""
    return np.concatenate(samples), np.repeat([1, 0], [len(side) for side in samples])


def sizes(samples: Sides, weights: Sides | None) -> list[float]:
    """Return each sample's number of rows, or its effective sample size if it has weights."""
    return [len(side) for side in samples] if weights is None else [effective_size(side) for side in weights]


def row_weights(weights: Sides | None) -> Array | None:
    """Return the weights of the stacked rows, scaled so that each sample's sum to its effective sample size.

    A penalty is then weighed against the evidence that the rows really hold.
    """
    return None if weights is None else np.concatenate([side / side.sum() * effective_size(side) for side in weights])


def weight_keyword(classifier: Any) -> str | None:
    """Return the keyword by which a classifier's ``fit`` takes weights for its rows, if it takes any."""
    parameters = signature_of(classifier.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if steps := getattr(classifier, "steps", None):  # a pipeline, whose last step is the classifier
        name, last = steps[-1]
        return (inner := weight_keyword(last)) and f"{name}__{inner}"
    # A search, a stack or a vote passes the keyword on to all that it holds.
    held = [x for _, x in getattr(classifier, "estimators", ())] or [getattr(classifier, "estimator", None)]
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    is_taken = all(hasattr(x, "fit") and weight_keyword(x) == "sample_weight" for x in held)
    return "sample_weight" if passes_on and is_taken else None


def fit_classifier(classifier: Any, samples: Sides, weights: Sides | None = None, **options: Any) -> float:
    """Fit the classifier, and return the log prior odds, which must be subtracted from its logits."""
    if weights is not None:
        options[weight_keyword(classifier) or "sample_weight"] = row_weights(weights)
    classifier.fit(*labelled(samples), **options)
    numerator, denominator = sizes(samples, weights)
    return float(np.log(numerator / denominator))
