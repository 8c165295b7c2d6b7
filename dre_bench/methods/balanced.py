from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dre_bench.common.classifiers import sizes
from dre_bench.common.fitting import fit_each, log_ratios_of, mapping_of
from dre_bench.common.sampling import Sampling, effective_size
from dre_bench.methods.shared.base import LogRatio, Scaler
from dre_bench.methods.shared.ceiling import Blend, ceiling_of, ceiling_of_both
from dre_bench.methods.shared.designed import EVERY_KIND
from dre_bench.methods.shared.taming import Tamer
from dre_bench.methods.shared.tilting import tilt
from dre_bench.plugins.parts import MethodChoice, build_part
from dre_bench.plugins.registry import BuiltIn
from dre_bench.plugins.wrapper import Wrapper
from dre_bench.protocol import Fitted, Positive, SearchSpace, Sides


@dataclass(frozen=True, kw_only=True)
class Balanced(Wrapper):
    """A method on tamed columns, and then a soft tilt toward the numerator's means. For weighting the given rows."""

    of: MethodChoice = BuiltIn("auto")
    softness: Positive = 1.0  # multiplies the ridge

    revision = 2
    in_sample: ClassVar[bool] = True
    designed_on = EVERY_KIND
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
        balanced: list[Fitted] = []
        for model, pair, tamer in zip(models, tamed, tamers, strict=True):
            tilted = self.tilted(model, pair, log_ratios_of(model, pair), sampling)
            balanced.append(LogRatio(tilted, mapping_of(model, "details"), scaler=tamer))
        return balanced

    def tilted(self, model: Fitted, samples: Sides, scores: Sides, sampling: Sampling) -> Blend:
        """Return the model under its ceiling and, unless it has faded out, the tilt with its share.

        ``scores`` are the model's log ratios on the samples.
        """
        bounded = Blend([(1.0, model)], ceiling_of_both(scores, sampling))
        start = Sides(*(side.clip(max=bounded.ceiling) for side in scores))
        scaler = Scaler.of(samples)
        shares = sampling.shares(samples)
        # Of the numerator, the tilt needs only its mean.
        target = scaler(shares.numerator @ samples.numerator)
        source = scaler(samples.denominator)
        inflation = sampling.design_effects(samples)
        rows = [size / effect for size, effect in zip(sizes(samples, sampling.weights), inflation, strict=True)]
        # Chance alone puts this squared distance between the means. The more that they differ, the harder the tilt.
        chance = len(target) * sum(1 / size for size in rows)
        distance = np.square(target - shares.denominator @ source).sum()
        ridge = self.softness * chance**2 / max(distance, chance)
        mean_and_source = Sides(target[None], source)
        found = tilt(mean_and_source, shares._replace(numerator=np.ones(1)), start=start.denominator, ridge=ridge)
        change = found(source)
        # Before the tilt too: where a few rows hold the weight, it can spread that only by undoing the part's ratio.
        before = start.denominator + np.log(shares.denominator)
        carrying = min(effective_size(np.exp(logs - logs.max())) for logs in (before, before + change))
        trust = _trust(carrying / inflation[1], found.free_slopes, *rows)
        if not trust > 0:
            return bounded
        # The tilt is linear, so beyond the denominator's rows it would grow without limit.
        linear = LogRatio(found, scaler=scaler)
        tilted = LogRatio(Blend([(1.0, linear)], ceiling=float(change.max())))
        # New rows get no ratio far above those that these have, and these keep theirs.
        numerator = start.numerator + trust * tilted.log_ratio(samples.numerator)
        largest = float(np.max(start.denominator + trust * change))
        groups = sampling.groups[0] if sampling.groups else None
        ceiling = max(ceiling_of(numerator, groups), largest)
        return Blend([(1.0, LogRatio(bounded)), (trust, tilted)], ceiling)


def _trust(effective_rows: float, free_slopes: float, numerator_rows: float, denominator_rows: float) -> float:
    """Return the share of the tilt to apply, given the effective sample size of the weighted denominator.

    The part learns from all rows, and the tilt only from those that carry the weight. Where they are few the tilt is
    noise. Where no weights can reach the target, its slopes are huge and leave about one row for each of them. So it
    fades out between `enough` rows and half of that.
    """
    by_smaller_sample = min(numerator_rows, denominator_rows) / 20
    at_least = min(denominator_rows / 4, 24)
    enough = max(by_smaller_sample, at_least, 2 * free_slopes)
    return float(np.clip(2 * effective_rows / enough - 1, 0, 1))
