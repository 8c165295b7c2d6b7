"""Weighted means and variances of features, skipping missing values."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dre_bench.protocol import Array
from dre_bench.weighting.encoding.columns import MISSING, Column


def moments(values: Array, weights: Array) -> Array:
    """Return the weighted mean and variance of each column, as two rows."""
    if not weights.any():
        return np.full((2, values.shape[1]), np.nan)
    shares, values = weights / weights.sum(), np.ascontiguousarray(values)
    mean = shares @ values
    return np.array([mean, shares @ np.square(values - mean)])


def moments_by_feature(
    columns: Sequence[Column], blocks: Iterable[Array], codes: Iterable[np.ndarray], weights: Array
) -> Array:
    """Return each feature's mean and variance, from each column's block of the matrix.

    Rows where the column is missing are skipped, except for the feature that indicates them.
    """
    found = []
    for column, block, own_codes in zip(columns, blocks, codes, strict=True):
        found.append(moments(block, weights * (own_codes != MISSING)))
        if (index := column.missing_feature) is not None:
            found[-1][:, [index]] = moments(block[:, [index]], weights)
    return np.hstack(found)


def differences(features: Sequence[str], target: Array, before: Array, after: Array) -> pd.DataFrame:
    """Return the standardised mean differences before and after weighting, from three results of ``moments``.

    Both are divided by the pooled standard deviation before weighting.
    """
    spread = np.sqrt((target[1] + before[1]) / 2)
    spread = np.where(spread > 1e-12 * np.abs(target[0]), spread, 1)
    standardised = {"before": (target[0] - before[0]) / spread, "after": (target[0] - after[0]) / spread}
    return pd.DataFrame(standardised, pd.Index(features))
