"""Post-stratification: give each cell of a table of counts its share of the weight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.tilting import Tilt, tilt
from dre_bench.protocol import Array, InputError, Sides
from dre_bench.weighting.encoding.columns import Categorical
from dre_bench.weighting.encoding.features import Encoding
from dre_bench.weighting.encoding.pair import Pair

LEAST_IN_CELL = 5  # rows of the source; a cell with fewer is thin
_MOST_STAND_IN = 10  # the mean ratio up to which the rows of thin cells also stand in for empty cells
_BANDS = 6  # that a numeric key is cut into, so that thin cells follow their neighbours
_MOST_SWEEPS = 200
_LEAST_CHANGE = np.log(1e-3)  # to spare the full cells, calibration lowers no thin one's log ratio by more
_MOST_UNSEEN = 0.05  # the share of a population that a sample's table may be expected to miss


@dataclass(frozen=True)
class Grid:
    """A table's cells, and the means to find an encoded row's."""

    encoding: Encoding
    cells: Array  # (cells, keys), as `keys_of` gives them

    @staticmethod
    def keys_of(encoding: Encoding, x: Array) -> Array:
        """Return one number for each key of each row: its value or its indicator's position, or inf if unknown."""
        keys = np.empty((len(x), len(encoding.columns)))
        for index, (column, span) in enumerate(zip(encoding.columns, encoding.spans, strict=True)):
            block = x[:, span]
            if isinstance(column, Categorical):
                keys[:, index] = np.where(block.any(1), block.argmax(1), np.inf)
            else:
                keys[:, index] = np.where(block[:, 0] == column.median, np.inf, block[:, 0])  # see `with_cells_apart`
            if column.missing_feature is not None:
                keys[block[:, column.missing_feature] > 0, index] = np.inf
        return keys

    def unanswered(self, x: Array) -> np.ndarray:
        """Mark each row's unknown keys. Where the table itself counts a blank, that is a value like any other."""
        counts_blanks = np.isinf(self.cells).any(0)
        return np.asarray(np.isinf(self.keys_of(self.encoding, x)) & ~counts_blanks)

    def cell_of(self, x: Array) -> np.ndarray:
        """Return each row's cell, or -1 if it is in none."""
        listed = pd.MultiIndex.from_arrays(list(self.cells.T))
        return listed.get_indexer(pd.MultiIndex.from_arrays(list(self.keys_of(self.encoding, x).T)))


@dataclass(frozen=True)
class Strata:
    """The cells that count anyone, and how the source falls into them."""

    grid: Grid
    shares: Array  # of the target
    masses: Array  # each cell's share of the source's rows that have every key
    rows: np.ndarray  # of the source, in each cell
    cell_of: np.ndarray  # for each row of the source; -1 if it is in none
    is_unlisted: np.ndarray  # the source's rows that have every key and no cell

    @classmethod
    def of(cls, encoding: Encoding, samples: Sides, sampling: Sampling) -> "Strata":
        weights = sampling.shares(samples)
        cells, target_cell = np.unique(Grid.keys_of(encoding, samples.numerator), axis=0, return_inverse=True)
        grid = Grid(encoding.without_private_labels(), cells)
        cell_of = grid.cell_of(samples.denominator)
        is_listed = cell_of >= 0
        is_complete = ~grid.unanswered(samples.denominator).any(1)
        masses = np.bincount(cell_of[is_listed], weights.denominator[is_listed], minlength=len(cells))
        return cls(
            grid=grid,
            shares=np.asarray(np.bincount(target_cell.ravel(), weights.numerator), np.float64),
            masses=masses / (weights.denominator[is_complete].sum() or 1),
            rows=np.bincount(cell_of[is_listed], minlength=len(cells)),
            cell_of=cell_of,
            is_unlisted=is_complete & ~is_listed,
        )

    @property
    def is_full(self) -> np.ndarray:
        return self.rows >= LEAST_IN_CELL

    @property
    def unplaced(self) -> float:
        """The share of the target that is in empty cells, and that no row stands in for."""
        is_empty = self.rows == 0
        is_thin = ~self.is_full & ~is_empty
        room = max(_MOST_STAND_IN * self.masses[is_thin].sum() - self.shares[is_thin].sum(), 0)
        return float(max(self.shares[is_empty].sum() - room, 0))


@dataclass(frozen=True)
class PostStratified:
    """A log ratio for each cell. A row that lacks a key gets the mean ratio of the cells that it could be in."""

    grid: Grid
    log_ratios: Array
    masses: Array  # of the source, in each cell

    def __call__(self, x: Array) -> Array:
        log_ratio = np.append(self.log_ratios, -np.inf)[self.grid.cell_of(x)]
        unanswered = self.grid.unanswered(x)
        partial = np.flatnonzero(unanswered.any(1))
        keys = Grid.keys_of(self.grid.encoding, x[partial])
        distinct, firsts, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        means = [self._among(row, ~unanswered[partial[first]]) for row, first in zip(distinct, firsts, strict=True)]
        log_ratio[partial] = np.array(means)[inverse.ravel()]
        return np.asarray(log_ratio)

    def _among(self, keys: Array, is_known: np.ndarray) -> float:
        agrees = (self.grid.cells[:, is_known] == keys[is_known]).all(1)
        if not agrees.any():
            return -np.inf
        masses = self.masses[agrees]
        return float(np.log(np.average(np.exp(self.log_ratios[agrees]), weights=masses if masses.any() else None)))


@dataclass(frozen=True)
class _Terms:
    """Each feature's distance from the target's mean, in standard deviations. It is 0 where its key is unknown."""

    grid: Grid
    means: Array
    spreads: Array

    @classmethod
    def of(cls, grid: Grid, pair: Pair) -> "_Terms":
        target = pair.samples.numerator
        shares = pair.sampling.shares(pair.samples).numerator
        weights = shares[:, None] * _is_known(grid, target)
        totals = weights.sum(0).clip(min=1e-300)
        means = (weights * target).sum(0) / totals
        spreads = np.sqrt((weights * np.square(target - means)).sum(0) / totals)
        return cls(grid, means, np.where(np.ptp(target, axis=0) > 0, spreads.clip(min=1e-12), 1))

    def __call__(self, x: Array) -> Array:
        return np.where(_is_known(self.grid, x), (x - self.means) / self.spreads, 0)


def _is_known(grid: Grid, x: Array) -> np.ndarray:
    """Mark the features that count toward a mean: those of a known key, and the indicator of a counted blank."""
    encoding = grid.encoding
    is_blank = np.isinf(Grid.keys_of(encoding, x))
    unanswered = grid.unanswered(x)
    is_known = np.empty(x.shape, bool)
    for index, (column, span) in enumerate(zip(encoding.columns, encoding.spans, strict=True)):
        is_known[:, span] = ~is_blank[:, [index]]
        if column.missing_feature is not None:
            is_known[:, span.start + column.missing_feature] = ~unanswered[:, index]
    return is_known


@dataclass(frozen=True)
class Calibrated:
    """Post-stratification, and then a tilt."""

    start: PostStratified
    terms: _Terms
    tilt: Tilt
    only: np.ndarray | None = None  # the positions of the cells that are tilted, unless all rows are

    def __call__(self, x: Array) -> Array:
        change = self.tilt(self.terms(x))
        if self.only is not None:
            change[~np.isin(self.start.grid.cell_of(x), self.only)] = 0
        return self.start(x) + change


def _strata_of(pair: Pair) -> Strata:
    return Strata.of(pair.encoding, pair.samples, pair.sampling)


def why_not_strata(strata: Strata, samples: Sides, people: Array | None) -> str | None:
    """Return why a table cannot serve for post-stratification, or None if it can.

    ``people`` holds its counts, unless they are shares.
    """
    grid = strata.grid
    source = Grid.keys_of(grid.encoding, samples.denominator)
    for column, listed, values in zip(grid.encoding.columns, grid.cells.T, source.T, strict=True):
        if not isinstance(column, Categorical) and not _are_levels(listed, values):
            return f"{column.name!r} is a measurement, whose values in the source are mostly not the table's levels"
    if people is None or strata.is_full.all():
        return None
    # By Good and Turing's estimate, the cells that a sample missed hold as much as those that it met once.
    unseen = np.count_nonzero(people == 1) / people.sum()
    if unseen > _MOST_UNSEEN and strata.is_unlisted.mean() > _MOST_UNSEEN:
        return "it counts so few that many of the source's cells are absent from it by chance"
    return None


def _are_levels(listed: Array, values: Array) -> bool:
    """Return whether a numeric key's values repeat, and are mostly listed where they are in the table's range."""
    listed = listed[np.isfinite(listed)]
    within = values[(values >= listed.min(initial=np.inf)) & (values <= listed.max(initial=-np.inf))]
    if not len(within):
        return False
    return bool(np.isin(within, listed).mean() > 0.5 and 2 * len(np.unique(within)) <= len(within))


def post_stratify(pair: Pair) -> PostStratified:
    """Give each full cell its share of the target, and spread the rest smoothly over the rows of thin cells."""
    strata = _strata_of(pair)
    if not strata.rows.any():
        keys = ", ".join(map(repr, pair.names))
        raise InputError(f"No row of the source is in a cell that the table counts. Write the values of {keys} alike.")
    is_full = strata.is_full
    ratios = np.empty(len(is_full))
    ratios[is_full] = strata.shares[is_full] / strata.masses[is_full]
    if not is_full.all():
        ratios[~is_full] = _smoothed(strata)
    return PostStratified(strata.grid, np.log(ratios), strata.masses)


def _smoothed(strata: Strata) -> Array:
    """Return the ratios of the cells that are not full, by raking them with a penalty.

    There is a factor for each value of each key, and for each cell. Each is drawn toward 1 as if it had
    ``LEAST_IN_CELL`` more rows that need no weight. So an empty cell's share goes mostly to rows that share its keys.
    """
    is_open = ~strata.is_full
    is_empty = strata.rows[is_open] == 0
    masses = strata.masses[is_open]
    if is_empty.all():  # these ratios serve only new rows
        return np.ones(len(masses))
    wanted = strata.shares[is_open]
    if is_empty.any():
        wanted[is_empty] *= max(1 - strata.unplaced / wanted[is_empty].sum(), 0)
    total = wanted.sum()
    prior = LEAST_IN_CELL * total / strata.rows[is_open].sum()
    terms = _factors_of(strata.grid.cells[is_open], strata.grid.encoding)
    factors = [np.ones(levels.max() + 1) for levels in terms]
    ratios = np.full(len(masses), total / masses.sum())
    for _ in range(_MOST_SWEEPS):
        before = ratios.copy()
        for levels, factor in zip(terms, factors, strict=True):
            ratios /= factor[levels]
            factor[:] = (np.bincount(levels, wanted) + prior) / (np.bincount(levels, masses * ratios) + prior)
            ratios *= factor[levels]
        ratios *= total / (masses @ ratios)
        if np.allclose(ratios, before, rtol=1e-6, atol=0):
            break
    return ratios


def _factors_of(cells: Array, encoding: Encoding) -> Sequence[np.ndarray]:
    """Return each cell's level in every factor: its keys, bands of its numeric keys, and the cell itself."""
    terms = []
    for column, values in zip(encoding.columns, cells.T, strict=True):
        distinct, levels = np.unique(values, return_inverse=True)
        if len(distinct) < len(cells):  # or it is the cell's own factor
            terms.append(levels)
        if not isinstance(column, Categorical) and len(distinct) > _BANDS:
            terms.append(levels * _BANDS // len(distinct))
    return [*terms, np.arange(len(cells))]


def calibrate(pair: Pair, cap: float) -> PostStratified | Calibrated:
    """Post-stratify, and match the keys' means with no log ratio above ``cap``. Move full cells only if need be."""
    strata = _strata_of(pair)
    start = post_stratify(pair)
    terms = _Terms.of(strata.grid, pair)
    source = pair.samples.denominator
    base = pair.sampling.shares(pair.samples).denominator
    log_ratio = start(source)
    x = terms(source)
    weights = base * np.exp(log_ratio)
    if np.abs(weights @ x).max() < 1e-10 and log_ratio.max() <= cap:
        return start

    thin = np.flatnonzero(~strata.is_full)
    is_free = np.isin(strata.cell_of, thin)
    is_fixed = ~is_free
    if is_free.any() and not strata.unplaced and log_ratio[is_fixed].max(initial=-np.inf) <= cap:
        # The free rows keep their total weight, and must make up for the fixed rows' distance from the means.
        total = weights[is_free].sum()
        wanted = -(weights[is_fixed] @ x[is_fixed]) / total
        shares = Sides(np.ones(1), base[is_free] / total)
        found = tilt(Sides(wanted[None], x[is_free]), shares, log_ratio[is_free], ceiling=cap)
        if found.exact and found(x[is_free]).min() > _LEAST_CHANGE:
            return Calibrated(start, terms, found, only=thin)

    counted = weights > 0
    no_gaps = np.zeros((1, x.shape[1]))
    found = tilt(Sides(no_gaps, x[counted]), Sides(np.ones(1), base[counted]), log_ratio[counted], ceiling=cap)
    if not found.exact:
        raise InputError(_refusal(pair, x[counted], found, cap))
    return Calibrated(start, terms, found)


def _refusal(pair: Pair, terms: Array, found: Tilt, cap: float) -> str:
    is_absent = terms.max(0) < -1e-9
    worst = pair.encoding.features[int((is_absent if is_absent.any() else np.abs(found.gaps)).argmax())]
    if cap < np.inf:
        return f"No weights under the cap can match the table's means: {worst!r} stays off. Raise --clip."
    advice = "Merge that value with another, or do without --calibrate."
    return f"No weights can match the table's means: the source has too few rows for {worst!r}. {advice}"


def summary(pair: Pair, ratio: Array) -> str:
    """Say which cells got their shares from these ratios, and how much of the target the others hold."""
    strata = _strata_of(pair)
    is_listed = strata.cell_of >= 0
    ratios = np.zeros(len(strata.shares))
    ratios[strata.cell_of[is_listed]] = ratio[is_listed]
    is_off = strata.is_full & ~np.isclose(ratios * strata.masses, strata.shares, rtol=1e-6, atol=0)
    exact = np.count_nonzero(strata.is_full & ~is_off)
    how = "in proportion to their shares" if strata.unplaced else "exactly"
    parts = [f"Post-stratified: {exact:,} of {len(ratios):,} cells are matched {how}."]
    if is_off.any():
        moved = _percent(strata.shares[is_off].sum())
        parts.append(f"Cells that the cap or the calibration moved hold {moved} of the target.")
    if not strata.is_full.all():
        thin = _percent(strata.shares[~strata.is_full].sum())
        smoothed = ", and are smoothed" if strata.rows[~strata.is_full].any() else ""
        parts.append(f"Cells with under {LEAST_IN_CELL} rows hold {thin} of the target{smoothed}.")
    return " ".join(parts)


def unplaced_warnings(pair: Pair) -> list[str]:
    """Warn if empty cells hold more of the target than the rows of thin cells can stand in for."""
    strata = _strata_of(pair)
    if not strata.unplaced:
        return []
    is_empty = strata.rows == 0
    largest = strata.grid.cells[np.where(is_empty, strata.shares, 0).argmax()]
    found = f"Poor overlap: {_percent(strata.shares[is_empty].sum())} of the target is in cells that the source lacks"
    lost = f"No row stands in for {_percent(strata.unplaced)} of the target. Merge those cells with others."
    return [f"{found}, such as {_cell_in_words(pair.encoding, largest)}. {lost}"]


def unlisted_warnings(strata: Strata, row_numbers: np.ndarray, source: str) -> list[str]:
    """Warn of the source's rows that get no weight, since a misspelt or forgotten cell looks the same."""
    if not strata.is_unlisted.any():
        return []
    rows = row_numbers[strata.is_unlisted]
    found = f"The table lacks, or counts as 0, the cells of {len(rows):,} of the {len(row_numbers):,} rows of {source}"
    advice = "If a label is spelt in two ways, or means no answer, mend it or name it in --missing."
    return [f"{found}, so their weight is 0. The first is row {rows[0]}. {advice}"]


def _cell_in_words(encoding: Encoding, keys: Array) -> str:
    parts = []
    for column, key in zip(encoding.columns, keys, strict=True):
        if np.isinf(key):
            parts.append(f"{column.name} = {column.missing_name}")
        elif isinstance(column, Categorical):
            parts.append(column.features[int(key)])
        else:
            parts.append(f"{column.name} = {column.spell(key)}")
    return " and ".join(map(repr, parts))


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
