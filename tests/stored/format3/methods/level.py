from pathlib import Path

import numpy as np


class Level:
    def fit(self, numerator, denominator, *, seed):
        self.level = float(Path("level.txt").read_text())
        return self

    def ratio(self, x):
        return np.full(len(x), self.level)
