"""How one column becomes features, learnt from both samples and kept with the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.protocol import Array
from dre_bench.reading.dates import as_date
from dre_bench.reading.table import Scale, Table

LEAST_COUNT = 5  # rows of both samples that a label or a kind of gap needs for a feature of its own
MOST_LABELS = 100
KNOWN = "known"
STATES = (KNOWN, "missing", "far below", "far above")
_MOST_STAND_INS = 20  # numerator rows with a gap that one denominator row with that gap may stand for


class Cells(NamedTuple):
    """A column as it was read. A category has codes alone."""

    codes: np.ndarray  # positions in the column's `labels`; -1 for a label that it never saw
    values: Array | None = None  # NaN unless the state is KNOWN

    def take(self, rows: slice) -> "Cells":
        return Cells(self.codes[rows], None if self.values is None else self.values[rows])


@dataclass(frozen=True)
class Number:
    """A number or date in its own units. Gaps and wild values become the median, and get an indicator if common."""

    name: str
    scale: Scale
    low: float  # of the values that are not wild
    high: float
    reach: float  # beyond these, from where a value is wild
    median: float
    single: bool  # read in single precision
    marked: tuple[int, ...]  # the states that have an indicator

    @property
    def labels(self) -> Sequence[str]:
        return STATES

    @property
    def features(self) -> list[str]:
        return [self.name, *(f"{self.name} {STATES[state]}" for state in self.marked)]

    @classmethod
    def learn(cls, name: str, scale: Scale, tables: Sequence[Table], for_weights: bool) -> "Number":
        sides = [table.numbers(name, scale) for table in tables]
        sides = [side[~np.isnan(side)].astype(np.float64) for side in sides]
        distinct = np.unique(np.concatenate(sides))
        # Each side has its own body, since a small sample that lies far from the other is not wild.
        bodies = np.array([_body(np.unique(side)) for side in sides if len(side)])
        low, high = float(bodies.min()), float(bodies.max())
        reach = _gap_factor(len(distinct)) * (high - low)
        median = float(np.median(np.concatenate(sides)).clip(low, high))
        plain = cls(name, scale, low, high, reach, median, _differ_by_precision(distinct, high - low), ())
        counts = [np.bincount(plain.read(table).codes, minlength=len(STATES)) for table in tables]
        marked = tuple(state for state in range(1, len(STATES)) if _is_marked(counts, state, for_weights))
        return cls(name, scale, low, high, reach, median, plain.single, marked)

    def read(self, table: Table) -> Cells:
        values = table.numbers(self.name, self.scale)
        slack = self.reach or 1e-6 * abs(self.low)  # a constant column may differ by rounding
        states = [np.isnan(values), values < self.low - slack, values > self.high + slack]
        if any(state.any() for state in states):
            codes = np.select(states, [1, 2, 3]).astype(np.int8)
            values = np.where(codes == 0, values, np.nan)
        else:
            codes = np.broadcast_to(np.int8(0), len(values))
        return Cells(codes, values.astype(np.float32) if self.single else values)

    def encode(self, cells: Cells) -> Array:
        assert cells.values is not None
        filled = np.where(cells.codes == 0, cells.values.astype(np.float64), self.median)
        return np.column_stack([filled, *(cells.codes == state for state in self.marked)])

    def spell(self, value: float, digits: int = 7) -> str:
        return as_date(value) if self.scale == "date" else f"{float(f'{value:.{digits}g}'):.10g}"

    def unmarked_gaps(self, cells: Cells) -> np.ndarray:
        return ~np.isin(cells.codes, (0, *self.marked))

    def unfamiliar(self, cells: Cells) -> np.ndarray:
        assert cells.values is not None
        is_far = np.abs(cells.values - (self.low + self.high) / 2) > self.high - self.low + 1e-6 * abs(self.low)
        return np.asarray(is_far | (self.unmarked_gaps(cells) & (cells.codes != 1)))


@dataclass(frozen=True)
class Categorical:
    """An indicator for each common label, and one that the rare and the unseen share."""

    name: str
    labels: tuple[str, ...]  # a gap is "", which comes first
    common: tuple[int, ...]  # positions in `labels`
    rare: int  # how many labels share the last indicator; with none, there is no such indicator
    marks_gaps: bool

    @property
    def features(self) -> list[str]:
        values = [self.labels[code] or "missing" for code in self.common] + ["other"] * (self.rare > 0)
        return [f"{self.name} = {value}" for value in values]

    @classmethod
    def learn(cls, name: str, tables: Sequence[Table], for_weights: bool) -> "Categorical":
        sides = [table.labels(name) for table in tables]
        labels = tuple(sorted({"", *np.concatenate(sides)}))
        by_side = [np.bincount(pd.Index(labels).get_indexer(pd.Index(side)), minlength=len(labels)) for side in sides]
        marks_gaps = _is_marked(by_side, 0, for_weights)
        counts = np.sum(by_side, 0)
        counts[0] *= marks_gaps
        commonest = np.argsort(counts, kind="stable")[1 - MOST_LABELS :]
        common = np.sort(commonest[counts[commonest] >= LEAST_COUNT])
        return cls(name, labels, tuple(common.tolist()), int(np.count_nonzero(counts)) - len(common), marks_gaps)

    def read(self, table: Table) -> Cells:
        return Cells(pd.Index(self.labels).get_indexer(pd.Index(table.labels(self.name), dtype=object)))

    def encode(self, cells: Cells) -> Array:
        indicators = cells.codes[:, None] == np.array(self.common)
        if self.rare:
            indicators = np.column_stack([indicators, ~indicators.any(1)])
        return np.asarray(indicators, np.float64)

    def unmarked_gaps(self, cells: Cells) -> np.ndarray:
        return np.asarray((cells.codes == 0) & (not self.marks_gaps))

    def unfamiliar(self, cells: Cells) -> np.ndarray:
        return np.asarray(cells.codes < 0)


Column = Number | Categorical


def _is_marked(counts: Sequence[np.ndarray], state: int, for_weights: bool) -> bool:
    """Weights cannot match a gap that the denominator all but lacks, and its indicator would drop those rows."""
    numerator, denominator = (side[state] for side in counts)
    if numerator + denominator < LEAST_COUNT:
        return False
    shares = [side[state] / side.sum() for side in counts]
    return not for_weights or shares[0] <= shares[1] * (_MOST_STAND_INS if denominator >= LEAST_COUNT else 2)


def _gap_factor(distinct: int) -> float:
    """How many widths of the body a wild value lies beyond it. Among few values wide gaps are natural."""
    return 2 + 20 / distinct


def _body(distinct: Array) -> tuple[float, float]:
    """From the middle of the sorted values outward, up to the first wide gap.

    Distinct values count once, so a code such as -999 stands apart however many rows hold it.
    """
    if len(distinct) < 3:
        return distinct[0], distinct[-1]
    tail = max(1, min(max(3, len(distinct) // 20), (len(distinct) - 1) // 3))

    def end(rising: Array) -> float:
        gaps = np.diff(rising)
        widths = np.maximum(rising[-tail - 1 : -1] - rising[tail], gaps.min())
        is_wide = gaps[-tail:] > _gap_factor(len(rising)) * widths
        return float(rising[-tail - 1 + is_wide.argmax()] if is_wide.any() else rising[-1])

    return -end(-distinct[::-1]), end(distinct)


def _differ_by_precision(distinct: Array, width: float) -> bool:
    """0.3 in single and in double precision are one value, and trees would tell the samples apart by them."""
    largest = np.abs(distinct).max()
    if len(distinct) > 10_000 or largest > min(1e3 * width, 1e30):  # many values merge by chance
        return False
    return len(np.unique(distinct.astype(np.float32))) <= 0.995 * len(distinct)
