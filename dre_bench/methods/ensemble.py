from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dre_bench.common.fitting import fit_each
from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.base import LogRatio, draw_seed
from dre_bench.methods.shared.ceiling import Blend
from dre_bench.plugins.parts import MethodChoice, build_part
from dre_bench.plugins.registry import BuiltIn
from dre_bench.plugins.wrapper import Wrapper
from dre_bench.protocol import Count, Fitted, SearchSpace, Sides


@dataclass(frozen=True, kw_only=True)
class Ensemble(Wrapper):
    """The mean log ratio of one method under several seeds. Networks train as one stack."""

    of: MethodChoice = BuiltIn("gan")
    members: Count = 5

    composite = True
    search_space: ClassVar[SearchSpace] = {"members": [3, 5, 10]}

    @property
    def parts(self) -> list[Any]:
        return [self.part()]

    def part(self) -> Any:
        return build_part(self.of)

    def stack_size(self, device: str) -> int:
        return max(1, super().stack_size(device) // self.members)

    def fit_all(self, samples: Sequence[Sides], seeds: Sequence[int], device: str, sampling: Sampling) -> list[Fitted]:
        copies = []
        own_seeds = []
        for pair, seed in zip(samples, seeds, strict=True):
            rng = np.random.default_rng(seed)
            for _ in range(self.members):
                copies.append(Sides(*map(np.copy, pair)))
                own_seeds.append(draw_seed(rng))
        models = fit_each(self.part, copies, own_seeds, device, [sampling] * len(copies))
        by_trial = [models[start : start + self.members] for start in range(0, len(models), self.members)]
        return [LogRatio(Blend.mean(members)) for members in by_trial]
