from dataclasses import dataclass

import numpy as np

from dre_bench import Draw, Sides, Suite, use
from dre_bench.metrics.truth import MSE


@dataclass
class Shifted:
    denominator_rows: int = 40
    as_column: bool = False

    def draw(self, *, seed, trial):
        rng = np.random.default_rng(seed)
        train, test = (Sides(rng.normal(1, 1, (40, 1)), rng.normal(0, 1, (x, 1))) for x in (self.denominator_rows, 20))
        return Draw(train, test, Sides(*((side if self.as_column else side[:, 0]) - 0.5 for side in test)))


SUITE = Suite(
    name="stored",
    methods=[use("alpha_div", epochs=3, hidden=(4,), batch_size=16), "gaussian"],
    datasets=[use(Shifted), use(Shifted, denominator_rows=200), use(Shifted, as_column=True)],
    metrics=[MSE],
    trials=1,
)
