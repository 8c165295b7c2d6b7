"""Features' weighted means and variances, over the cells that are no gaps."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dre_bench.protocol import Array
from dre_bench.weighting.encoding.columns import GAP, Column


def moments(values: Array, weights: Array) -> Array:
    """The mean and the variance of each column, as two rows."""
    if not weights.any():
        return np.full((2, values.shape[1]), np.nan)
    shares, values = weights / weights.sum(), np.ascontiguousarray(values)
    mean = shares @ values
    return np.array([mean, shares @ np.square(values - mean)])


def moments_by_feature(
    columns: Sequence[Column], blocks: Iterable[Array], codes: Iterable[np.ndarray], weights: Array
) -> Array:
    """From each column's encoded block. The indicator of gaps is of all rows."""
    found = []
    for column, block, own_codes in zip(columns, blocks, codes, strict=True):
        found.append(moments(block, weights * (own_codes != GAP)))
        if (index := column.gap_feature) is not None:
            found[-1][:, [index]] = moments(block[:, [index]], weights)
    return np.hstack(found)


def differences(features: Sequence[str], target: Array, before: Array, after: Array) -> pd.DataFrame:
    """From the moments of three series: the differences in means, in pooled standard deviations before weighting."""
    spread = np.sqrt((target[1] + before[1]) / 2)
    spread = np.where(spread > 1e-12 * np.abs(target[0]), spread, 1)
    gaps = {"before": (target[0] - before[0]) / spread, "after": (target[0] - after[0]) / spread}
    return pd.DataFrame(gaps, pd.Index(features))
