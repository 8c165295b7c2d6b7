from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from dre_bench.common.sampling import trial_rng
from dre_bench.plugins.identity import digest
from dre_bench.plugins.parameters import split_list
from dre_bench.protocol import Array, Draw, Sides

# From the ranks of three columns, each from -1 to 1, to a row's chance of joining the numerator.
RULES: dict[str, Callable[[Array, Array, Array], Array]] = {
    "mild": lambda first, second, third: _logistic(0.9 * first + 0.7 * second + 0.5 * third),
    "curved": lambda first, second, third: _logistic(3 * first**2 + 2.5 * first * second + third - 1.2),
    "steps": lambda first, second, third: 0.1 + 0.5 * (first > 0.3) + 0.35 * ((second > -0.4) & (third < 0.4)),
}


@dataclass(frozen=True, kw_only=True)
class Selected:
    """A real table's rows that a known rule selects, over other rows of it. It may be a file of yours."""

    table: str = "diamonds"  # diamonds, randhie, mnist, or a file
    rule: Literal["mild", "curved", "steps"] = "mild"
    outcomes: tuple[str | int, ...] | str | int = ()  # columns to hide from methods, and to score means on
    rows: Annotated[int, Ge(10)] = 2000  # at most, a side

    def load(self, data_dir: Path | None) -> "_Pool":
        from dre_bench.datasets.shared.pools import read_pool

        named = self.outcomes if isinstance(self.outcomes, tuple) else split_list(str(self.outcomes).strip("[]"))
        features, outcomes, ranks = read_pool(self.table, list(map(str, named)))
        chances = RULES[self.rule](*ranks.T)
        # Rounded, so that the key is the same on every machine.
        return _Pool(features, outcomes, chances, self.rows, digest([features, outcomes.round(6), chances.round(6)]))


@dataclass(frozen=True)
class _Pool:
    features: Array
    outcomes: Array  # (rows, outcomes), in standard deviations
    chances: Array  # a function of the features alone, which makes the truth exact
    rows: int
    revision: str

    def draw(self, *, seed: int, trial: int) -> Draw:
        """Score the training rows, since weights are used on the rows that they were fitted to."""
        rng = trial_rng(seed, trial)
        order = rng.permutation(len(self.features))
        source, others = np.split(order, [min(self.rows, len(order) // 3)])
        target = others[rng.random(len(others)) < self.chances[others]][: self.rows]

        def of(values: Array) -> Sides:
            return Sides(values[target], values[source])

        return Draw(
            of(self.features), of(self.features), of(np.log(self.chances / self.chances.mean())), of(self.outcomes)
        )


def _logistic(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logits)))
