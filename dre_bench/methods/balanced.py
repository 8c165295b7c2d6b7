from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dre_bench.common.classifiers import sizes
from dre_bench.common.fitting import fit_each, log_ratio_of, mapping_of
from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.base import LogRatio, Scaler
from dre_bench.methods.shared.ceiling import Blend, ceiling_of
from dre_bench.methods.shared.taming import Tamer
from dre_bench.methods.shared.tilting import tilt
from dre_bench.plugins.parts import MethodChoice, build_part
from dre_bench.plugins.wrapper import Wrapper
from dre_bench.protocol import Fitted, Positive, SearchSpace, Sides


@dataclass(frozen=True, kw_only=True)
class Balanced(Wrapper):
    """A method on tamed columns, and then a soft tilt toward the numerator's means. For weighting the given rows."""

    of: MethodChoice = "auto"
    softness: Positive = 1.0  # multiplies the ridge

    in_sample: ClassVar[bool] = True
    cites = ("hainmueller2012entropy",)
    search_space: ClassVar[SearchSpace] = {"softness": [0.1, 1.0, 10.0, 100.0]}

    @property
    def parts(self) -> list[Any]:
        return [self.part()]

    def part(self) -> Any:
        return build_part(self.of)

    def fit_all(self, samples: Sequence[Sides], seeds: Sequence[int], device: str, sampling: Sampling) -> list[Fitted]:
        tamers = list(map(Tamer.of, samples))
        tamed = [tamer.both(pair) for tamer, pair in zip(tamers, samples, strict=True)]
        models = fit_each(self.part, tamed, seeds, device, [sampling] * len(samples))
        return [
            LogRatio(self._tilted(model, pair, sampling), mapping_of(model, "details"), scaler=tamer)
            for model, pair, tamer in zip(models, tamed, tamers, strict=True)
        ]

    def _tilted(self, model: Fitted, samples: Sides, sampling: Sampling) -> Blend:
        scores = Sides(*(log_ratio_of(model, side) for side in samples))
        bounded = Blend([(1.0, model)], max(map(ceiling_of, scores)))
        start = scores.denominator.clip(max=bounded.ceiling)
        scaler = Scaler.of(samples)
        shares = sampling.shares(samples)
        # Of the numerator, the tilt needs only its mean.
        target, source = scaler(shares.numerator @ samples.numerator), scaler(samples.denominator)
        # Chance alone puts this squared distance between the means. The more that they differ, the harder the tilt.
        chance = len(target) * sum(1 / size for size in sizes(samples, sampling.weights))
        distance = np.square(target - shares.denominator @ source).sum()
        ridge = self.softness * chance**2 / max(distance, chance)
        found = tilt(Sides(target[None], source), shares._replace(numerator=np.ones(1)), start, ridge)
        tilted = LogRatio(found, scaler=scaler)
        # New rows get no ratio far above those that these have, and these keep theirs.
        numerator, denominator = (
            x.clip(max=bounded.ceiling) + tilted.log_ratio(side) for x, side in zip(scores, samples, strict=True)
        )
        ceiling = max(ceiling_of(numerator), float(np.max(denominator)))
        return Blend([(1.0, LogRatio(bounded)), (1.0, tilted)], ceiling)
