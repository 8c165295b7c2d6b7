"""A dataset with skewed, positive columns: exponential waiting times, faster in the numerator."""

from dataclasses import dataclass

import numpy as np

from dre_bench import Draw, Sides


@dataclass
class WaitingTimes:
    dim: int = 3
    rate: float = 1.5
    rows: int = 1000

    def draw(self, *, seed, trial):
        rng = np.random.default_rng(seed)
        shape = (self.rows, self.dim)
        train, test = (Sides(rng.exponential(1 / self.rate, shape), rng.exponential(1, shape)) for _ in range(2))
        truth = Sides(*((np.log(self.rate) - (self.rate - 1) * x).sum(1) for x in test))
        return Draw(train, test, truth, true_kl=self.dim * (np.log(self.rate) + 1 / self.rate - 1))
