"""How far importance weights can be trusted."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from dre_bench.protocol import Array, Sides


def effective_size(weights: Array) -> float:
    """Kish's effective sample size."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def balance(samples: Sides, weights: Array, names: list[str]) -> pd.DataFrame:
    """Each column's difference in means, in pooled standard deviations, before and after weighting."""
    numerator, denominator = samples
    spread = np.sqrt((numerator.var(0) + denominator.var(0)) / 2)
    spread[spread <= 1e-12 * np.abs(numerator.mean(0))] = 1
    means = {"before": denominator.mean(0), "after": weights @ denominator / weights.sum()}
    return pd.DataFrame({when: (numerator.mean(0) - mean) / spread for when, mean in means.items()}, names)


def overlap_warnings(samples: Sides, weights: Array, names: list[str], differences: pd.DataFrame) -> list[str]:
    """Most tests look at the data, because a method can hide poor overlap by normalising."""
    numerator, denominator = samples
    found = []
    outside = ((numerator < denominator.min(0)) | (numerator > denominator.max(0))).mean(0)
    # By chance alone about 2 / n of the rows fall outside the range of n others.
    if outside.max() > 0.05 + 10 / len(denominator):
        found.append(
            f"Poor overlap: {outside.max():.0%} of the numerator's rows lie outside the denominator's range in "
            f"column {names[outside.argmax()]!r}. No weights can stand in for those."
        )
    if effective_size(weights) < 0.1 * len(weights):
        found.append("Poor overlap: the effective sample size is under a tenth of the rows. Consider --clip.")
    if not 0.5 < weights.mean() < 2:
        found.append(f"Poor overlap or a poor fit: the mean weight is {weights.mean():.3g}, and should be near 1.")
    remaining = differences["after"].abs()
    if remaining.max() > 0.25 + 3 / np.sqrt(min(map(len, samples))):
        found.append(
            f"Poor overlap or a poor fit: column {remaining.idxmax()!r} still differs by {remaining.max():.2f} "
            "standard deviations after weighting."
        )
    before = differences["before"].abs()
    chance = NormalDist().inv_cdf(1 - 0.025 / len(names)) * np.sqrt(sum(1 / len(side) for side in samples))
    if before.max() > max(0.1, chance) and remaining.iloc[before.argmax()] > 0.75 * before.max():
        found.append(f"The weights barely reduce the difference in column {before.idxmax()!r}. Try another method.")
    return found
