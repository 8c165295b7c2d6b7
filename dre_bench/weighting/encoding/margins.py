"""A target that is known only by its margins, and raking to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.tilting import Tilt, tilt
from dre_bench.protocol import Array, InputError, Sides
from dre_bench.reading.numerals import NA_TEXTS
from dre_bench.reading.table import Remarks, Table
from dre_bench.reading.totals import Ordinary, refuse_rows
from dre_bench.weighting.encoding.columns import Categorical
from dre_bench.weighting.encoding.features import Encoding

_MOST_APART = 1.02  # the largest margin's total over the smallest's


class Margin(NamedTuple):
    """The target's shares of the values of one column, or of the combinations of several."""

    name: str
    spans: Sequence[slice]  # each column's indicators among the features
    cells: np.ndarray  # (cells, columns): positions within those spans
    labels: list[str]
    shares: Array

    def cell_of(self, x: Array) -> np.ndarray:
        """Return each encoded row's cell, or -1 if it has a missing value or is in none."""
        positions = [np.where(x[:, span].any(1), x[:, span].argmax(1), -1) for span in self.spans]
        return pd.MultiIndex.from_arrays(list(self.cells.T)).get_indexer(pd.MultiIndex.from_arrays(positions))


@dataclass(frozen=True)
class Raked:
    """A log ratio with one term for each margin. A row that is in none of a margin's cells gets 0 for it."""

    margins: Sequence[Margin]
    effects: list[Array]  # for each margin, a term for each cell and then 0
    intercept: float

    def __call__(self, x: Array) -> Array:
        terms = [effect[margin.cell_of(x)] for margin, effect in zip(self.margins, self.effects, strict=True)]
        return np.asarray(self.intercept + np.sum(terms, 0))


def filled_keys(table: Table, names: list[str], shared: list[str], ordinary: Ordinary) -> pd.DataFrame:
    """Mark which keys each row of a table of counts fills. ``NA`` and its like are blank, unless they are ``ordinary``.

    The keys are the ``shared`` columns, and any other among ``names`` that is filled only where all those are blank.
    """
    blanks = {name: np.isin(table.labels(name), list(NA_TEXTS.difference(ordinary(name)))) for name in names}
    filled = ~pd.DataFrame(blanks, table.frame.index, dtype=bool)
    has_shared = filled[shared].any(axis=1)
    return filled[[x for x in names if filled[x].any() and (x in shared or not filled[x][has_shared].any())]]


def read_margins(
    tables: Sequence[Table], filled: pd.DataFrame, names: list[str], counts: Array, remarks: Remarks
) -> tuple[Encoding, tuple[Margin, ...], float]:
    """Return the encoding of the columns in ``names``, their margins, and the number of units that were counted."""
    (target, source), filled = tables, filled.loc[tables[0].frame.index]
    if len(blank := np.flatnonzero(~filled.any(axis=1))):
        refuse_rows(target, blank.tolist(), "fills no key")
    holds = [filled[target[name].name].to_numpy() for name in names]
    columns = [Categorical.unpooled(name, [target.keep(rows), source]) for name, rows in zip(names, holds, strict=True)]
    encoding, margins, totals = Encoding(tuple(columns)), [], []
    x = encoding.encode(encoding.read(source))
    for rows in map(np.asarray, filled.groupby(list(filled)).indices.values()):
        if keys := list(compress(zip(columns, encoding.spans, strict=True), (own[rows[0]] for own in holds))):
            margins.append(margin := _margin(keys, target.take(rows), counts[rows]))
            totals.append(counts[rows].sum())
            unlisted = (margin.cell_of(x) < 0) & np.all([x[:, span].any(1) for span in margin.spans], 0)
            why = f"has no count in the margin of {margin.name}. Add one, which may be 0. Or name it in --missing."
            source.refuse(keys[0][0].name, unlisted, why)
    if max(totals) > _MOST_APART * min(totals):
        found = ", ".join(f"{total:,.9g} for {margin.name}" for margin, total in zip(margins, totals, strict=True))
        raise InputError(f"The totals of the margins in {target.source} differ by over 2%: {found}. Mend the counts.")
    remarks.readings |= {column.name: f"margin of {len(column.common)} values" for column in columns}
    # Shares and percentages do not say how many were counted, so they are taken as exact.
    is_shares = any(abs(max(totals) / whole - 1) < _MOST_APART - 1 for whole in (1, 100))
    return encoding, tuple(margins), np.inf if is_shares else max(totals)


def raked_copy(
    source: Table, encoding: Encoding, margins: Sequence[Margin], sampling: Sampling
) -> tuple[Sides, tuple[list[np.ndarray], list[np.ndarray]], Sampling]:
    """Let a raked copy of the source stand for the target. Return both samples, with their codes and sampling."""
    cells = encoding.read(source)
    x, codes = encoding.encode(cells), [found.codes for found in cells]
    base = sampling.weights.denominator if sampling.weights else np.ones(len(x))
    weights = base * np.exp(rake(margins, x, base)(x))
    kept = weights > 0
    groups = sampling.groups and (sampling.groups[1].max() + 1 + np.flatnonzero(kept), sampling.groups[1])
    return Sides(x[kept], x), ([side[kept] for side in codes], codes), Sampling(Sides(weights[kept], base), groups)


def _margin(keys: list[tuple[Categorical, slice]], rows: Table, counts: Array) -> Margin:
    columns, spans = zip(*keys, strict=True)
    cells, cell_of = np.unique(np.transpose([x.read(rows).codes for x in columns]), axis=0, return_inverse=True)
    labels = [" and ".join(repr(x.labels[code]) for x, code in zip(columns, cell, strict=True)) for cell in cells]
    shares = np.bincount(cell_of.ravel(), counts) / (counts.sum() or 1)
    return Margin(" by ".join(repr(column.name) for column in columns), spans, cells - 1, labels, shares)


def rake(margins: Sequence[Margin], x: Array, weights: Array, cap: float = np.inf) -> Raked:
    """Return the log ratio, at most ``cap``, that matches every margin with the least change to ``weights``.

    This exponential tilt is what iterative proportional fitting converges to. A margin is matched among the rows that
    have a value for it. If no weights can match the margins, the error names those at fault.
    """
    rows = pd.DataFrame({index: margin.cell_of(x) for index, margin in enumerate(margins)})
    masses = pd.Series(weights / weights.sum()).groupby([rows[index] for index in rows]).sum()
    cells = masses.index.to_frame().to_numpy().T
    counted = np.all([np.append(margin.shares, 1)[own] > 0 for margin, own in zip(margins, cells, strict=True)], 0)
    terms = []
    for margin, own in zip(margins, cells[:, counted], strict=True):
        if len(absent := np.setdiff1d(np.flatnonzero(margin.shares), own)):
            lack = f"no row of the source can stand for {margin.labels[absent[0]]}. Merge it with another value."
            raise InputError(f"No weights can match the margin of {margin.name}: {lack}")
        terms.append(((own[:, None] == np.arange(len(margin.shares))) - margin.shares) * (own >= 0)[:, None])

    def solve(chosen: Sequence[int]) -> Tilt:
        source = np.hstack([terms[index] for index in chosen])
        shares = Sides(np.ones(1), masses.to_numpy()[counted])
        return tilt(Sides(np.zeros((1, source.shape[1])), source), shares, ceiling=cap)

    at_fault = list(range(len(margins)))
    if not (found := solve(at_fault)).exact:
        for index in range(len(margins)):  # leave out each margin that the conflict does not need
            if (others := [other for other in at_fault if other != index]) and not solve(others).exact:
                at_fault = others
        names = " and ".join(margins[index].name for index in at_fault)
        why = "they contradict each other, or the source lacks a combination of their values. Merge some values."
        raise InputError(f"No weights can match the margins of {names}: {'raise --clip.' if cap < np.inf else why}")
    slopes = np.split(found.slopes, np.cumsum([len(margin.shares) for margin in margins])[:-1])
    effects = [np.where(m.shares > 0, own - own @ m.shares, -np.inf) for m, own in zip(margins, slopes, strict=True)]
    return Raked(margins, [np.append(effect, 0) for effect in effects], found.intercept)
