import numpy as np


class Tilt:
    search_space = {"strength": [1.0, 0.5]}  # noqa: RUF012

    def __init__(self, strength: float = 1.0):
        self.strength = strength

    def fit(self, numerator, denominator, *, seed):
        self.slope = self.strength * (numerator.mean(0) - denominator.mean(0))
        self.level = np.exp(denominator @ self.slope).mean()
        return self

    def ratio(self, x):
        return np.exp(x @ self.slope) / self.level
