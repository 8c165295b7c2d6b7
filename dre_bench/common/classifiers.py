"""A ratio from a classifier: log r = logit - log(n_nu / n_de), with the numerator as the positive class."""

from typing import Any

import numpy as np

from dre_bench.common.sampling import effective_size
from dre_bench.protocol import Array, Sides


def labelled(samples: Sides) -> tuple[Array, np.ndarray]:
    return np.concatenate(samples), np.repeat([1, 0], [len(side) for side in samples])


def sizes(samples: Sides, weights: Sides | None) -> list[float]:
    """How many rows each side is worth."""
    return [len(side) for side in samples] if weights is None else [effective_size(side) for side in weights]


def row_weights(weights: Sides | None) -> Array | None:
    """Each side sums to its effective size, so that a penalty weighs against the evidence that there is."""
    return None if weights is None else np.concatenate([side / side.sum() * effective_size(side) for side in weights])


def fit_classifier(classifier: Any, samples: Sides, weights: Sides | None = None, **options: Any) -> float:
    """Return the log prior odds, which its logits hold and a ratio must not."""
    if weights is not None:
        options["sample_weight"] = row_weights(weights)
    classifier.fit(*labelled(samples), **options)
    numerator, denominator = sizes(samples, weights)
    return float(np.log(numerator / denominator))
