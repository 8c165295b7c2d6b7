from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from dre_bench.common.sampling import trial_rng
from dre_bench.protocol import Draw, Sides

_SOURCE_ROWS = 100


@dataclass(frozen=True, kw_only=True)
class ShiftedDiabetes:
    """Regression on scikit-learn's diabetes table, where the target favours high values of one column."""

    dim: Annotated[int, Interval(ge=1, le=10)] = 10  # columns, picked at random; the first bears the bias

    requires: ClassVar[tuple[str, ...]] = ("sklearn.datasets",)

    def draw(self, *, seed: int, trial: int) -> Draw:
        from sklearn.datasets import load_diabetes

        rng = trial_rng(seed, trial)
        table, response = load_diabetes(return_X_y=True)
        x = table[:, rng.permutation(table.shape[1])[: self.dim]]
        x = (x - x.min(0)) / np.ptp(x, axis=0)
        response = (response - response.mean()) / response.std()
        chance = np.minimum(1, 4 * x[:, 0] ** 2)
        with np.errstate(divide="ignore"):
            log_ratio = np.log(chance / chance.mean())

        source, pool = np.split(rng.permutation(len(x)), [_SOURCE_ROWS])
        target, fresh = np.array_split(pool[rng.random(len(pool)) < chance[pool]], 2)
        test, truth, labels = (Sides(values[fresh], values[source]) for values in (x, log_ratio, response))
        return Draw(Sides(x[target], x[source]), test, truth, labels)
