from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from dre_bench.common.sampling import trial_rng
from dre_bench.protocol import Array, Count, Draw, Sides


@dataclass(frozen=True, kw_only=True)
class BiasedTable:
    """A table that scikit-learn ships, randomly projected, under a known sampling bias."""

    table: Literal["digits", "breast_cancer", "diabetes"] = "digits"
    dim: Count = 4

    def draw(self, *, seed: int, trial: int) -> Draw:
        rng = trial_rng(seed, trial)
        table = _standardized(self.table)
        x = table @ rng.standard_normal((table.shape[1], self.dim)) / np.sqrt(table.shape[1])
        # The bias is a function of the projected columns, so the projection loses none of the truth.
        index = x.sum(1)
        chance = 0.05 + 0.95 / (1 + np.exp(-2 * index / index.std()))
        log_ratio = np.log(chance / chance.mean())

        def sides(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # The larger pool is the one that gets thinned, so the two sides end up alike in size.
            denominator, pool = np.split(rows, [len(rows) // 3])
            return pool[rng.random(len(pool)) < chance[pool]], denominator

        test, train = map(sides, np.split(rng.permutation(len(x)), [len(x) // 4]))
        return Draw(
            Sides(x[train[0]], x[train[1]]),
            Sides(x[test[0]], x[test[1]]),
            Sides(log_ratio[test[0]], log_ratio[test[1]]),
        )


@cache
def _standardized(name: str) -> Array:
    from sklearn import datasets, preprocessing

    return np.asarray(preprocessing.scale(getattr(datasets, f"load_{name}")().data))
