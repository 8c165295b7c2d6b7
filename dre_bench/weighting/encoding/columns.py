"""How one column becomes features, learnt from both samples and kept with the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array
from dre_bench.reading.dates import as_date
from dre_bench.reading.labels import join_labels, key_of
from dre_bench.reading.table import Scale, Table
from dre_bench.weighting.encoding.suspects import usual_range

LEAST_COUNT = 5  # rows of both samples that a label, or gaps, need for a feature of their own
MOST_LABELS = 100
GAP = 0  # its code, in any column
_MOST_STAND_INS = 20  # numerator rows with a gap that one denominator row with a gap may stand for


class Cells(NamedTuple):
    """A column as it was read. A category has codes alone."""

    codes: np.ndarray  # positions in the column's `labels`; -1 for a label that it never saw
    values: Array | None = None  # NaN at gaps

    def take(self, rows: slice) -> "Cells":
        return Cells(self.codes[rows], None if self.values is None else self.values[rows])


@dataclass(frozen=True)
class Number:
    """A number or date in its own units. For the fit a gap becomes the median, with an indicator if gaps are common."""

    name: str
    scale: Scale
    low: float
    high: float
    median: float
    single: bool  # read in single precision
    marks_gaps: bool

    labels = ("", "known")
    gap_name = "missing"

    @property
    def features(self) -> list[str]:
        return [self.name] + [f"{self.name} missing"] * self.marks_gaps

    @property
    def gap_feature(self) -> int | None:
        return 1 if self.marks_gaps else None

    @classmethod
    def learn(cls, name: str, scale: Scale, tables: Sequence[Table], for_weights: bool) -> "Number":
        sides = [table.numbers(name, scale) for table in tables]
        counts = [np.bincount(~np.isnan(side), minlength=2) for side in sides]
        values = np.concatenate([side[~np.isnan(side)] for side in sides], dtype=np.float64)
        distinct = np.unique(values)
        low, high, median = float(distinct[0]), float(distinct[-1]), float(np.median(values))
        return cls(name, scale, low, high, median, _differ_by_precision(distinct), _marks_gaps(counts, for_weights))

    def read(self, table: Table) -> Cells:
        values = table.numbers(self.name, self.scale)
        gaps = np.isnan(values)
        codes = (~gaps).astype(np.int8) if gaps.any() else np.broadcast_to(np.int8(1), len(values))
        return Cells(codes, values.clip(-1e38, 1e38).astype(np.float32) if self.single else values)

    def encode(self, cells: Cells) -> Array:
        assert cells.values is not None
        gaps = cells.codes == GAP
        return np.column_stack(
            [np.where(gaps, self.median, cells.values.astype(np.float64))] + [gaps] * self.marks_gaps
        )

    def spell(self, value: float, digits: int = 7) -> str:
        return as_date(value) if self.scale == "date" else f"{float(f'{value:.{digits}g}'):.10g}"

    def unfamiliar(self, cells: Cells) -> np.ndarray:
        assert cells.values is not None
        reach = self.high - self.low + 1e-6 * abs(self.low)  # a constant column may differ by rounding
        return np.asarray(np.abs(cells.values - (self.low + self.high) / 2) > reach)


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
        values = [self.labels[code] or self.gap_name for code in self.common]
        return [f"{self.name} = {value}" for value in values + [self._unused("other")] * (self.rare > 0)]

    @property
    def gap_feature(self) -> int | None:
        return 0 if GAP in self.common else None

    @property
    def gap_name(self) -> str:
        return self._unused("missing")

    def _unused(self, word: str) -> str:
        return self._unused(f"({word})") if word in self._keys else word

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(key_of, self.labels))

    @classmethod
    def learn(cls, name: str, tables: Sequence[Table], for_weights: bool) -> "Categorical":
        labels = tuple(join_labels([{"": 0}, *(table.counts(name) for table in tables)]))
        by_side = [np.bincount(table.codes(name, labels), minlength=len(labels)) for table in tables]
        marks_gaps = _marks_gaps(by_side, for_weights)
        counts = np.sum(by_side, 0)
        counts[GAP] *= marks_gaps
        commonest = np.argsort(counts, kind="stable")[1 - MOST_LABELS :]
        common = np.sort(commonest[counts[commonest] >= LEAST_COUNT])
        return cls(name, labels, tuple(common.tolist()), int(np.count_nonzero(counts)) - len(common), marks_gaps)

    def read(self, table: Table) -> Cells:
        return Cells(table.codes(self.name, self.labels))

    def encode(self, cells: Cells) -> Array:
        indicators = cells.codes[:, None] == np.array(self.common)
        if self.rare:
            indicators = np.column_stack([indicators, ~indicators.any(1)])
        return np.asarray(indicators, np.float64)

    def unfamiliar(self, cells: Cells) -> np.ndarray:
        return np.asarray(cells.codes < 0)


Column = Number | Categorical


def unmarked_gaps(column: Column, cells: Cells) -> np.ndarray:
    return np.asarray((cells.codes == GAP) & (not column.marks_gaps))


def _marks_gaps(counts: Sequence[np.ndarray], for_weights: bool) -> bool:
    """Weights cannot match a gap that the denominator all but lacks, and its indicator would drop those rows."""
    numerator, denominator = (side[GAP] for side in counts)
    if numerator + denominator < LEAST_COUNT:
        return False
    shares = [side[GAP] / side.sum() for side in counts]
    return bool(not for_weights or shares[0] <= shares[1] * (_MOST_STAND_INS if denominator >= LEAST_COUNT else 2))


def _differ_by_precision(distinct: Array) -> bool:
    """0.3 in single and in double precision are one value, and trees would tell the samples apart by them."""
    low, high = usual_range(distinct)
    if len(distinct) > 10_000 or max(-low, high) > 1e3 * (high - low):  # many values merge by chance
        return False
    return np.abs(distinct).max() < 1e30 and len(np.unique(distinct.astype(np.float32))) <= 0.995 * len(distinct)
