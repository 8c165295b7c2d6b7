"""A target that is known only by its margins, and raking to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.tilting import Tilt, tilt
from dre_bench.protocol import Array, InputError, Sides
from dre_bench.reading.limits import MOST_FEATURES, require_cells
from dre_bench.reading.numerals import NA_TEXTS
from dre_bench.reading.table import Remarks, Table
from dre_bench.weighting.encoding.columns import Categorical
from dre_bench.weighting.encoding.features import Encoding
from dre_bench.weighting.encoding.roles import sampling_weights

_MOST_APART = 1.02  # the largest margin's total over the smallest's


class Margin(NamedTuple):
    """The target's shares of the values of one column, or of the combinations of several."""

    name: str
    spans: list[slice]  # each column's indicators among the features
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


def filled_keys(table: Table, names: list[str], shared: list[str], source: Table | None) -> pd.DataFrame:
    """Mark which keys each row of a table of counts fills. ``NA`` and its like are blank, unless ``source`` has them.

    The keys are the ``shared`` columns, and any other among ``names`` that is filled only where all those are blank.
    """
    filled = pd.DataFrame(index=table.frame.index)
    for name in names:
        in_use = set(source.labels(name)) - {""} if source and name in source else set()
        filled[name] = ~pd.Series(table.labels(name), filled.index).isin(NA_TEXTS - in_use)
    has_shared = filled[shared].any(axis=1)
    return filled[[x for x in names if filled[x].any() and (x in shared or not filled[x][has_shared].any())]]


def holds_margins(filled: pd.DataFrame) -> bool:
    return not filled.all(axis=1).any()


def raked_target(
    tables: Sequence[Table], filled: pd.DataFrame, count: str, sampling: Sampling, remarks: Remarks
) -> tuple[Sides, Encoding, tuple[list[np.ndarray], list[np.ndarray]], Sampling, tuple[Margin, ...], float]:
    """Encode the source, and let its rows, weighted by raking, stand for the target.

    Return the samples, their encoding, codes and sampling, the margins, and the units that a target row stands for.
    """
    target, source = tables
    filled = filled.loc[target.frame.index]
    columns = [Categorical.unpooled(name, [target.keep(filled[name].to_numpy()), source]) for name in filled]
    encoding = Encoding(tuple(columns))
    require_cells("With an indicator for each category, a table", len(source), len(encoding.features), MOST_FEATURES)
    counts = sampling_weights(target, count, "count") * (sampling.weights.numerator if sampling.weights else 1)
    cells = encoding.read(source)
    x, margins, totals = encoding.encode(cells), [], []
    for rows in filled.groupby(list(filled)).indices.values():
        if keys := np.flatnonzero(filled.iloc[rows[0]]).tolist():  # or else a margin of columns that are left out
            margins.append(_margin([columns[i] for i in keys], [encoding.spans[i] for i in keys], target.take(rows), counts[rows]))
            totals.append(counts[rows].sum())
            unlisted = (margins[-1].cell_of(x) < 0) & np.all([cells[i].codes for i in keys], 0)
            source.refuse(
                columns[keys[0]].name,
                unlisted,
                f"has no count in the margin of {margins[-1].name}. Add one, which may be 0. Or name it in --missing.",
            )
    if max(totals) > _MOST_APART * min(totals):
        found = ", ".join(f"{total:,.6g} for {margin.name}" for margin, total in zip(margins, totals, strict=True))
        raise InputError(f"The totals of the margins in {target.source} differ by over 2%: {found}. Mend the counts.")
    remarks.readings |= {column.name: f"margin of {len(column.common)} values" for column in columns}
    base = sampling.weights.denominator if sampling.weights else np.ones(len(x))
    weights = base * np.exp(rake(margins, x, base)(x))
    kept, codes = weights > 0, [found.codes for found in cells]
    groups = sampling.groups and (sampling.groups[1].max() + 1 + np.flatnonzero(kept), sampling.groups[1])
    # Shares and percentages do not say how many were counted, so they are taken as exact.
    population = np.inf if max(totals) < 100 * _MOST_APART else max(totals) / kept.sum()
    raked = Sampling(Sides(weights[kept], base), groups)
    return Sides(x[kept], x), encoding, ([side[kept] for side in codes], codes), raked, tuple(margins), population


def _margin(columns: list[Categorical], spans: list[slice], rows: Table, counts: Array) -> Margin:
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
            raise InputError(
                f"No weights can match the margin of {margin.name}: {margin.labels[absent[0]]} is "
                f"{margin.shares[absent[0]]:.1%} of the target, but no row of the source can stand for it. Merge it "
                "with another value, in both tables."
            )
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
        if cap < np.inf:
            raise InputError(f"No weights under the cap can match the target's shares of {names}. Raise --clip.")
        raise InputError(
            f"No weights can match the margins of {names} at once: they contradict each other, or the source lacks "
            "a combination of their values. Merge some values, or leave out a margin."
        )
    slopes = np.split(found.slopes, np.cumsum([len(margin.shares) for margin in margins])[:-1])
    effects = [np.where(m.shares > 0, own - own @ m.shares, -np.inf) for m, own in zip(margins, slopes, strict=True)]
    return Raked(margins, [np.append(effect, 0) for effect in effects], found.intercept)
