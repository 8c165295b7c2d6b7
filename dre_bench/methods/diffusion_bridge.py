from __future__ import annotations

from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING, Annotated, ClassVar

from annotated_types import Ge

from dre_bench.methods.dre_infinity import DREInfinity
from dre_bench.methods.neural.path import PathMethod
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.protocol import Positive, SearchSpace

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class DiffusionBridge(DREInfinity):
    """D³RE: DRE-∞'s loss on a dequantified Brownian bridge between the samples (Chen et al. 2025).

    The defaults are oracle-tuned, and differ from the authors'.
    """

    variance: Positive = 2.0  # of the bridge; 2 keeps standardised columns at variance 1 all along
    dequantization: Annotated[float, Ge(0)] = 0.0  # the variance of noise that is added to both samples

    designed_on = TWO_SAMPLES
    cites = ("chen2025dequantified",)
    search_space: ClassVar[SearchSpace] = {
        **PathMethod.search_space,
        "variance": [0.25, 1.0, 2.0],
        "dequantization": [0.0, 0.005],
    }

    def path(self, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.clock == "linear":
            a, b = 1 - t, t
        else:
            a = (pi / 2 * t).cos().square()
            b = (pi / 2 * t).sin().square()
        variance = self.variance * a * b + self.dequantization * (a**2 + b**2)
        return a, b, variance.sqrt()

    def weight(self, t: Tensor) -> Tensor:
        _, _, sigma = self.path(t)
        return sigma.square()
