"""Leave out rows that hold totals or missing values, and tell the user."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from dre_bench.protocol import Array
from dre_bench.reading.kinds import Kind
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.columns import MOST_LABELS
from dre_bench.weighting.encoding.description import Remarks
from dre_bench.weighting.encoding.totals import summary_rows


def without_summaries(table: Table, remarks: Remarks) -> Table:
    certain, doubted = summary_rows(table)
    for row in certain:
        remarks.note(f"In {table.source}, row {row + 1} of the data holds totals or a note, and is set aside.")
    for row in doubted:
        remarks.warnings.append(
            f"In {table.source}, row {row + 1} of the data may hold totals or a note. It is used as data."
            " If it is none, remove it."
        )
    return table.keep(~np.isin(np.arange(len(table)), certain))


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
            missing |= labels == ""
            common = pd.Series(labels[labels != ""]).value_counts().index[:MOST_LABELS]
            series += [(name, np.where(labels == "", np.float32("nan"), labels == label)) for label in common]
    if missing.any():
        remarks.note(f"Left out {missing.sum()} rows of {table.source} for missing values.")
        z, name = max((_rank_z(values, missing), name) for name, values in series)
        if z > NormalDist().inv_cdf(1 - 0.005 / len(series)):
            remarks.warnings.append(
                f"The {missing.sum():,} rows dropped from {table.source} differ from the rest in column {name!r}, so "
                "what is left does not stand for the whole. Without --drop-missing they stay."
            )
    return table.keep(~missing)


def _rank_z(values: Array, chosen: np.ndarray) -> float:
    """Return the absolute z-score of Wilcoxon's rank-sum test of the ``chosen`` rows against the others."""
    known = np.isfinite(values)
    ranks, chosen = pd.Series(values[known]).rank().to_numpy(), chosen[known]
    if chosen.all() or not chosen.any() or ranks.std() == 0:
        return 0.0
    error = ranks.std(ddof=1) * np.sqrt(1 / chosen.sum() + 1 / (~chosen).sum())
    return float(abs(ranks[chosen].mean() - ranks[~chosen].mean()) / error)
