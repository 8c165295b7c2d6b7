"""Leaving rows out of a table, and saying so."""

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


def without_gaps(table: Table, kinds: dict[str, Kind], remarks: Remarks) -> Table:
    """Warn if the rows with gaps differ from the rest, since the sample is then no longer the one that was meant."""
    gaps = np.zeros(len(table), bool)
    series: list[tuple[str, np.ndarray]] = []
    for name, kind in kinds.items():
        if kind == "number" or kind == "date":
            values, words, _ = table.parse(name, kind)
            gaps |= ~np.isfinite(values) & ~words
            series.append((name, values))
        else:
            labels = table.labels(name)
            gaps |= labels == ""
            common = pd.Series(labels[labels != ""]).value_counts().index[:MOST_LABELS]
            series += [(name, np.where(labels == "", np.float32("nan"), labels == label)) for label in common]
    if gaps.any():
        remarks.note(f"Left out {gaps.sum()} rows of {table.source} for missing values.")
        z, name = max((_rank_z(values, gaps), name) for name, values in series)
        if z > NormalDist().inv_cdf(1 - 0.005 / len(series)):
            remarks.warnings.append(
                f"The {gaps.sum():,} rows dropped from {table.source} differ from the rest in column {name!r}, so "
                "what is left does not stand for the whole. Without --drop-missing they stay."
            )
    return table.keep(~gaps)


def _rank_z(values: Array, chosen: np.ndarray) -> float:
    """The size of Wilcoxon's rank-sum statistic, in standard errors."""
    known = np.isfinite(values)
    ranks, chosen = pd.Series(values[known]).rank().to_numpy(), chosen[known]
    if chosen.all() or not chosen.any() or ranks.std() == 0:
        return 0.0
    error = ranks.std(ddof=1) * np.sqrt(1 / chosen.sum() + 1 / (~chosen).sum())
    return float(abs(ranks[chosen].mean() - ranks[~chosen].mean()) / error)
