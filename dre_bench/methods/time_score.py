from __future__ import annotations

from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING, ClassVar

from dre_bench.methods.neural.path import PathBatch, PathMethod
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.protocol import Count, Positive, SearchSpace, later

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.timed_network import TimedNetwork


@dataclass(frozen=True, kw_only=True)
class TimeScore(PathMethod):
    """Conditional time score matching on a bridge from denominator to numerator (Yu et al. 2025).

    The numerator's share grows as (1 - cos πt) / 2. That puts draws and quadrature nodes near the ends, where the score
    changes fastest.
    """

    variance: Positive = 2.0  # of the bridge's noise; 2 keeps standardised columns at variance 1 all along
    epoch_size: Count | None = later(None)
    batch_size: Count = 128
    epochs: Count = 500
    patience: Count = 60

    per_column = True
    revision = 1
    designed_on = TWO_SAMPLES
    cites = ("yu2025density",)
    search_space: ClassVar[SearchSpace] = {
        "hidden": [(512,), (128, 128), (128, 128, 128), (256, 256, 256)],
        "hidden_activation": ["relu", "elu", "silu"],
        "learning_rate": [1e-3, 2e-3, 5e-3],
        "variance": [0.25, 1.0, 2.0],
        "normalize": ["none", "train"],
    }

    def path(self, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        share = (1 - (pi * t).cos()) / 2
        sigma = self.variance**0.5 * (pi * t).sin() / 2
        return 1 - share, share, sigma

    def loss(self, network: TimedNetwork, batch: PathBatch) -> Tensor:
        t, z = batch.time, batch.noise
        cosine, sine = (pi * t).cos(), (pi * t).sin()
        # The score given the pair of rows. Both sides are multiplied by sin(πt) / π, which keeps it finite at the ends.
        target = cosine * (z**2 - 1) + sine * z * (batch.numerator - batch.denominator) / self.variance**0.5
        errors: Tensor = sine / pi * network(self.point(batch, t), t) - target
        return errors.square() / (1 + cosine.square())
