"""What every method that is built around another has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dre_bench.common.fitting import reason_to_decline
from dre_bench.common.sampling import Groups, Sampling
from dre_bench.protocol import Array, Fitted, Sides, Traits


class Wrapper(ABC):
    """A method built around another, its part. It accepts the same samples, and fits in stacks if the part does."""

    @abstractmethod
    def part(self) -> Any:
        """Return a new instance of the wrapped method."""

    @abstractmethod
    def fit_all(self, samples: Sequence[Sides], seeds: Sequence[int], device: str, sampling: Sampling) -> list[Fitted]:
        """Fit a model to each pair of samples. ``sampling`` has weights or groups only if there is a single pair."""

    @property
    def traits(self) -> Traits:
        own = Traits.read(self)
        part = Traits.of(self.part())
        return replace(
            part,
            keywords=part.keywords & own.keywords,
            stacks=part.stacks and own.stacks,
            in_sample=part.in_sample or own.in_sample,
            cross_fits=False,
            built_in=part.built_in and own.built_in,
            composite=part.composite or own.composite,
            cites=(*own.cites, *part.cites),
            search_space=own.search_space,
        )

    def declines(self, numerator: Array, denominator: Array, *, split: int | None) -> str | None:
        return reason_to_decline(self.part(), Sides(numerator, denominator), Sampling(split=split))

    def fit(
        self,
        numerator: Array,
        denominator: Array,
        *,
        seed: int,
        sample_weights: Sides | None = None,
        groups: Groups | None = None,
        split: int | None = None,
    ) -> Fitted:
        samples = Sides(numerator, denominator)
        sampling = Sampling(weights=sample_weights, groups=groups, split=split)
        models = self.fit_all([samples], [seed], "cpu", sampling)
        return models[0]

    def fit_many(
        self, samples: Sequence[Sides], seeds: Sequence[int], device: str, split: int | None = None
    ) -> list[Fitted]:
        return self.fit_all(samples, seeds, device, Sampling(split=split))

    def stack_size(self, device: str) -> int:
        return int(self.part().stack_size(device))
