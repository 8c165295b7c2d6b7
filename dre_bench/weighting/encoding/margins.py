"""A target that is known only by its margins, and raking to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
_COARSEST = 0.01  # no table is taken to be rounded to a larger share of its total
_FINEST = 1e-7  # shares closer than this are equal
_TELLING_CELLS = 4  # fewer counts may all be round by chance


class Margin(NamedTuple):
    """The target's shares of the values of one column, or of the combinations of several."""

    name: str
    spans: Sequence[slice]  # each column's indicators among the features
    cells: np.ndarray  # (cells, columns): positions within those spans
    labels: list[str]
    shares: Array
    rounding: float = 0.0  # the step that the table's counts were rounded to, as a share of their total

    @property
    def slack(self) -> Array:
        """How far rounding may have moved each share, through its own count and through the total.

        It is at least a whole step, since some agencies round up or down at random.
        """
        steps = np.maximum(1, (1 + self.shares * len(self.shares)) / 2)
        return np.maximum(steps * self.rounding, _FINEST)

    def cell_of(self, x: Array) -> np.ndarray:
        """Return each encoded row's cell, or -1 if it has a missing value or is in none."""
        positions = []
        for span in self.spans:
            indicators = x[:, span]
            positions.append(np.where(indicators.any(1), indicators.argmax(1), -1))
        listed = pd.MultiIndex.from_arrays(list(self.cells.T))
        return listed.get_indexer(pd.MultiIndex.from_arrays(positions))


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
    blanks = {}
    for name in names:
        blank_texts = list(NA_TEXTS.difference(ordinary(name)))
        blanks[name] = np.isin(table.labels(name), blank_texts)
    filled = ~pd.DataFrame(blanks, table.frame.index, dtype=bool)
    has_shared = filled[shared].any(axis=1)
    used = [name for name in names if filled[name].any()]
    keys = [name for name in used if name in shared or not filled[name][has_shared].any()]
    return filled[keys]


def read_margins(
    tables: Sequence[Table], filled: pd.DataFrame, names: list[str], counts: Array, remarks: Remarks
) -> tuple[Encoding, tuple[Margin, ...], float]:
    """Return the encoding of the columns in ``names``, their margins, and the largest margin's total."""
    target, source = tables
    filled = filled.loc[target.frame.index]
    keyless = np.flatnonzero(~filled.any(axis=1))
    if len(keyless):
        refuse_rows(target, keyless.tolist(), "fills no key")
    fills = {name: filled[target[name].name].to_numpy() for name in names}
    columns = [Categorical.unpooled(name, [target.keep(fills[name]), source]) for name in names]
    encoding = Encoding(tuple(columns))
    x = encoding.encode(encoding.read(source))
    margins = []
    counts_by_margin = []
    rows_by_margin = filled.groupby(list(filled)).indices
    for rows in map(np.asarray, rows_by_margin.values()):
        keys = [(key, span) for key, span in zip(columns, encoding.spans, strict=True) if fills[key.name][rows[0]]]
        if not keys:  # its columns are excluded
            continue
        margin = _margin(keys, target.take(rows), counts[rows])
        _require_listed(margin, source, x, column=keys[0][0].name)
        margins.append(margin)
        counts_by_margin.append(counts[rows])
    totals = [own.sum() for own in counts_by_margin]
    rounding = min(_rounding_step(counts_by_margin) / (max(totals) or 1), _COARSEST)
    margins = [margin._replace(rounding=rounding) for margin in margins]
    _require_equal_totals(margins, totals, target.source)
    remarks.readings |= {column.name: f"margin of {len(column.common)} values" for column in columns}
    return encoding, tuple(margins), max(totals)


def _rounding_step(counts_by_margin: Sequence[Array]) -> float:
    """Return the step of the most coarsely rounded margin."""
    telling = [counts for counts in counts_by_margin if np.count_nonzero(counts) >= _TELLING_CELLS]
    return max(map(_round_divisor, [np.concatenate(counts_by_margin), *telling]))


def _round_divisor(counts: Array) -> float:
    """Return the largest number such as 1,000, 50 or 0.1 that divides every count, or 0 if there is none."""
    for power in range(12, -10, -1):
        for step in (5 * 10.0**power, 10.0**power):
            multiples = counts / step
            if np.allclose(multiples, multiples.round(), rtol=1e-12, atol=0):
                return step
    return 0.0


def _require_listed(margin: Margin, source: Table, x: Array, column: str) -> None:
    """Raise at a row of the source whose values have no cell in the margin."""
    has_values = np.all([x[:, span].any(1) for span in margin.spans], 0)
    is_unlisted = has_values & (margin.cell_of(x) < 0)
    why = f"has no count in the margin of {margin.name}. Add one, which may be 0. Or name it in --missing."
    source.refuse(column, is_unlisted, why)


def _require_equal_totals(margins: Sequence[Margin], totals: Sequence[float], source: str) -> None:
    """Raise if the totals differ by over 2%, and by more than the rounding of their cells explains."""
    errors = np.array([margin.rounding * len(margin.shares) / 2 for margin in margins]) * max(totals)
    is_rounding = np.max(totals - errors) <= np.min(totals + errors)
    if max(totals) > _MOST_APART * min(totals) and not is_rounding:
        found = ", ".join(f"{total:,.9g} for {margin.name}" for margin, total in zip(margins, totals, strict=True))
        raise InputError(f"The totals of the margins in {source} differ by over 2%: {found}. Mend the counts.")


def raked_copy(
    source: Table, encoding: Encoding, margins: Sequence[Margin], sampling: Sampling
) -> tuple[Sides, tuple[list[np.ndarray], list[np.ndarray]], Sampling]:
    """Let a raked copy of the source stand for the target. Return both samples, with their codes and sampling."""
    cells = encoding.read(source)
    x = encoding.encode(cells)
    codes = [found.codes for found in cells]
    base = sampling.weights.denominator if sampling.weights else np.ones(len(x))
    log_ratio = rake(margins, x, base)
    weights = base * np.exp(log_ratio(x))
    kept = weights > 0
    groups = None
    if sampling.groups:  # the copy shares no group with the source
        source_groups = sampling.groups[1]
        groups = source_groups.max() + 1 + np.flatnonzero(kept), source_groups
    kept_codes = [column[kept] for column in codes]
    return Sides(x[kept], x), (kept_codes, codes), Sampling(Sides(weights[kept], base), groups)


def _margin(keys: list[tuple[Categorical, slice]], rows: Table, counts: Array) -> Margin:
    columns, spans = zip(*keys, strict=True)
    codes = np.transpose([column.read(rows).codes for column in columns])
    cells, cell_of = np.unique(codes, axis=0, return_inverse=True)
    labels = []
    for cell in cells:
        values = [column.labels[code] for column, code in zip(columns, cell, strict=True)]
        labels.append(" and ".join(map(repr, values)))
    return Margin(
        name=" by ".join(repr(column.name) for column in columns),
        spans=spans,
        cells=cells - 1,  # a missing value has the code 0, and no indicator
        labels=labels,
        shares=np.bincount(cell_of.ravel(), counts) / (counts.sum() or 1),
    )


def rake(margins: Sequence[Margin], x: Array, weights: Array, cap: float = np.inf) -> Raked:
    """Return the log ratio, at most ``cap``, that matches every margin with the least change to ``weights``.

    This exponential tilt is what iterative proportional fitting converges to. A margin is matched among the rows that
    have a value for it. Rounded margins that share a column disagree a little, and are then matched to within their
    rounding. If no weights can match the margins, the error names those at fault.
    """
    raking = _Raking.of(margins, x, weights)
    found = raking.solve(cap)
    if not _is_reached(found):
        reconciled = raking.reconciled()
        if reconciled is None:
            why = "they contradict each other, or the source lacks a combination of their values. Merge some values."
            raise InputError(raking.refusal(why, can_match=lambda fewer: fewer.reconciled() is not None))
        raking = reconciled
        found = raking.solve(cap)
    if not found.exact:
        raise InputError(raking.refusal("raise --clip.", can_match=lambda fewer: fewer.solve(cap).exact))
    ends = np.cumsum([len(margin.shares) for margin in margins])
    effects = []
    for margin, slopes in zip(raking.margins, np.split(found.slopes, ends[:-1]), strict=True):
        effect = np.where(margin.shares > 0, slopes - slopes @ margin.shares, -np.inf)
        effects.append(np.append(effect, 0))
    return Raked(margins, effects, found.intercept)


def _is_reached(found: Tilt) -> bool:
    """Return whether no gap is left at all. Chasing even a tiny one gives huge slopes, which new rows would show."""
    return found.exact and bool(np.abs(found.gaps).max() < 1e-12)


class _Raking(NamedTuple):
    """The margins, and the source gathered into the combinations of their cells that it has."""

    margins: Sequence[Margin]
    cells: np.ndarray  # (margins, combinations): the cell in each margin, or -1 for a missing value
    masses: Array  # each combination's share of the source

    @classmethod
    def of(cls, margins: Sequence[Margin], x: Array, weights: Array) -> "_Raking":
        """Gather the source's rows, without those in a cell that counts nobody."""
        masses = pd.Series(weights / weights.sum()).groupby([margin.cell_of(x) for margin in margins]).sum()
        cells = masses.index.to_frame().to_numpy().T
        is_counted = np.ones(len(masses), bool)
        for margin, own in zip(margins, cells, strict=True):
            is_counted &= (own < 0) | (margin.shares[own] > 0)
        cells = cells[:, is_counted]
        for margin, own in zip(margins, cells, strict=True):
            absent = np.setdiff1d(np.flatnonzero(margin.shares), own)
            if len(absent):
                lack = f"no row of the source can stand for {margin.labels[absent[0]]}. Merge it with another value."
                raise InputError(f"No weights can match the margin of {margin.name}: {lack}")
        return cls(margins, cells, masses.to_numpy()[is_counted])

    def terms(self) -> Array:
        """Return an indicator of each cell less its share, which is 0 where the margin's value is missing."""
        blocks = []
        for margin, own in zip(self.margins, self.cells, strict=True):
            indicators = own[:, None] == np.arange(len(margin.shares))
            has_value = own[:, None] >= 0
            blocks.append(np.where(has_value, indicators - margin.shares, 0))
        return np.hstack(blocks)

    def solve(self, cap: float = np.inf, ridge: float = 0.0) -> Tilt:
        terms = self.terms()
        no_gaps = np.zeros((1, terms.shape[1]))
        return tilt(Sides(no_gaps, terms), Sides(np.ones(1), self.masses), ridge=ridge, ceiling=cap)

    def reconciled(self) -> "_Raking | None":
        """Move the margins to the nearest that some weights match. Return None if rounding cannot explain the move."""
        if _is_reached(self.solve()):
            return self
        # With a slight ridge, the tilt leaves the least sum of squared gaps. It adds a gap of ridge times slope.
        finest = min(margin.slack.min() for margin in self.margins)
        nearest = self.solve(ridge=finest / 100)
        masses = self.masses * np.exp(nearest(self.terms()))
        moved = []
        for margin, own in zip(self.margins, self.cells, strict=True):
            totals = np.bincount(own[own >= 0], masses[own >= 0], minlength=len(margin.shares))
            shares = totals / (totals.sum() or 1)
            if not np.all(np.abs(shares - margin.shares) <= margin.slack):
                return None
            moved.append(margin._replace(shares=shares))
        return self._replace(margins=moved)

    def refusal(self, why: str, can_match: Callable[["_Raking"], bool]) -> str:
        """Name margins that cannot be matched together, leaving out each that the conflict does not need."""
        needed = list(range(len(self.margins)))
        for index in range(len(self.margins)):
            others = [other for other in needed if other != index]
            fewer = _Raking([self.margins[other] for other in others], self.cells[others], self.masses)
            if others and not can_match(fewer):
                needed = others
        names = " and ".join(self.margins[index].name for index in needed)
        return f"No weights can match the margins of {names}: {why}"
