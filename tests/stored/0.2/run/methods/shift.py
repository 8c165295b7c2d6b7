import numpy as np


class Shift:
    """The ratio of two unit normals."""

    def fit(self, numerator, denominator, *, seed):
        self.slope = numerator.mean(0) - denominator.mean(0)
        self.middle = (numerator.mean(0) + denominator.mean(0)) / 2
        return self

    def ratio(self, x):
        return np.exp((x - self.middle) @ self.slope)
