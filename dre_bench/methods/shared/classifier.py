"""A ratio from a classifier: log r = logit - log(n_nu / n_de), with the numerator as the positive class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dre_bench.protocol import Array, Sides


def labelled(samples: Sides) -> tuple[Array, np.ndarray]:
    return np.concatenate(samples), np.repeat([1, 0], [len(side) for side in samples])


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


@dataclass(frozen=True)
class Logit:
    classifier: Any
    log_prior_odds: float

    @classmethod
    def fit(cls, classifier: Any, samples: Sides, **options: Any) -> "Logit":
        return cls(classifier.fit(*labelled(samples), **options), np.log(len(samples[0]) / len(samples[1])))

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.classifier.decision_function(x) - self.log_prior_odds, np.float64)
