from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dre_bench.methods.kernel.penalized import PenalizedKernelMethod, Terms
from dre_bench.protocol import Array, Sides


@dataclass(frozen=True, kw_only=True)
class KernelLogistic(PenalizedKernelMethod):
    """Kernel logistic regression, tuned by approximate leave-one-out (Bickel, Brückner and Scheffer 2007)."""

    cites: ClassVar[tuple[str, ...]] = ("bickel2007discriminative",)

    def terms(self, scores: Sides) -> tuple[Terms, Terms]:
        return _softplus(scores.numerator, sign=-1), _softplus(scores.denominator, sign=1)

    def link(self, scores: Array) -> Array:
        return scores


def _softplus(scores: Array, sign: int) -> Terms:
    """Return log(1 + exp(sign · s)) for each score s, with its first two derivatives."""
    value = np.logaddexp(0, sign * scores)
    chance = -np.expm1(-value)
    return Terms(value, slope=sign * chance, curvature=chance * (1 - chance))
