"""Leave out rows that hold missing values, and tell the user."""

import numpy as np
import pandas as pd

from dre_bench.protocol import Array
from dre_bench.reading.kinds import Kind
from dre_bench.reading.table import Remarks, Table
from dre_bench.weighting.encoding.columns import MOST_LABELS


def complete_rows(table: Table, kinds: dict[str, Kind], remarks: Remarks) -> Table:
    """Drop rows with a missing or infinite value. Warn if they differ from the rest, since that biases the sample."""
    missing = np.zeros(len(table), bool)
    series: list[tuple[str, np.ndarray]] = []
    for name, kind in kinds.items():
        if kind == "number" or kind == "date":
            values, words, _ = table.parse(name, kind)
            missing |= ~np.isfinite(values) & ~words
            series.append((name, values))
        else:
            labels = table.labels(name)
            is_blank = labels == ""
            missing |= is_blank
            common = pd.Series(labels[~is_blank]).value_counts().index[:MOST_LABELS]
            for label in common:
                indicator = np.where(is_blank, np.float32("nan"), labels == label)
                series.append((name, indicator))
    if missing.any():
        remarks.note(f"Left out {missing.sum()} rows of {table.source} for missing values.")
        p_value, name = min((_rank_p_value(values, missing), name) for name, values in series)
        if p_value < 0.01 / len(series):
            found = f"The {missing.sum():,} rows dropped from {table.source} differ from the rest in column {name!r}"
            remarks.warnings.append(f"{found}, so what is left is biased. Without --drop-missing they stay.")
    return table.keep(~missing)


def _rank_p_value(values: Array, chosen: np.ndarray) -> float:
    """Return the p-value of the rank-sum test of the ``chosen`` rows against the others."""
    from scipy.stats import mannwhitneyu

    is_known = np.isfinite(values)
    first = values[is_known & chosen]
    second = values[is_known & ~chosen]
    if not len(first) or not len(second):
        return 1.0
    return float(mannwhitneyu(first, second, method="asymptotic").pvalue)
