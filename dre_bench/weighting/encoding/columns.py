"""Encode one column as features. The encoding is learnt from both samples and saved with the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array, InputError
from dre_bench.reading.dates import as_date
from dre_bench.reading.labels import join_labels, key_of
from dre_bench.reading.table import Scale, Table
from dre_bench.reading.times import Notation, as_time
from dre_bench.weighting.encoding.suspects import usual_range

LEAST_COUNT = 5  # the rows, in both samples together, that a label or missing values need to get an indicator
MOST_LABELS = 100
MISSING = 0  # the code of a missing value, in any column
_MOST_MISSING_RATIO = 20  # how many times larger the numerator's share of missing values may be than the denominator's
_NOTATIONS = {"number": "plain numbers", "short": "times such as 41:30", "time": "times"}
_EXPLICITNESS = list(_NOTATIONS)  # the last leaves no doubt of its unit


class Cells(NamedTuple):
    """A parsed column. A categorical one has ``codes`` but no ``values``."""

    codes: np.ndarray  # positions in the column's `labels`; -1 for a label that it never saw
    values: Array | None = None  # NaN where missing

    def take(self, rows: slice) -> "Cells":
        return Cells(self.codes[rows], None if self.values is None else self.values[rows])


@dataclass(frozen=True)
class Number:
    """A column of numbers or dates.

    For the fit, missing values become the median. If they are common, a second feature indicates them.
    """

    name: str
    scale: Scale
    low: float
    high: float
    median: float
    single: bool  # read in single precision
    marks_gaps: bool  # whether missing values have an indicator
    notation: Notation | None = None  # None in older models
    size: float = np.nan  # the median magnitude, which shows whether another notation has the same unit

    labels = ("", "known")
    missing_name = "missing"

    @property
    def features(self) -> list[str]:
        if self.marks_gaps:
            return [self.name, f"{self.name} missing"]
        return [self.name]

    @property
    def missing_feature(self) -> int | None:
        return 1 if self.marks_gaps else None

    @classmethod
    def learn(cls, name: str, scale: Scale, tables: Sequence[Table], for_weights: bool) -> "Number":
        sides = [table.numbers(name, scale) for table in tables]
        counts = [np.bincount(~np.isnan(side), minlength=2) for side in sides]
        values = np.concatenate([side[~np.isnan(side)] for side in sides], dtype=np.float64)
        distinct = np.unique(values)
        notations = [table.notation(name, scale) for table in tables]
        explicit = notations.index(max(notations, key=_EXPLICITNESS.index))
        return cls(
            name=name,
            scale=scale,
            low=float(distinct[0]),
            high=float(distinct[-1]),
            median=float(np.median(values)),
            single=_differ_by_precision(distinct),
            marks_gaps=_has_indicator(counts, for_weights),
            notation=notations[explicit],
            size=_size(sides[explicit]),
        )

    def read(self, table: Table) -> Cells:
        values = table.numbers(self.name, self.scale)
        self._require_same_unit(table, values)
        missing = np.isnan(values)
        codes = (~missing).astype(np.int8) if missing.any() else np.broadcast_to(np.int8(1), len(values))
        if self.single:
            values = values.clip(-1e38, 1e38).astype(np.float32)
        return Cells(codes, values)

    def _require_same_unit(self, table: Table, values: Array) -> None:
        """Raise if the table writes this column in another notation, and the sizes suggest another unit too."""
        own = self.notation or "number"
        other = table.notation(self.name, self.scale)
        if own == other or (self.notation is None and table[self.name].dtype.kind == "m"):
            return
        size = self.size if self.notation else abs(self.median)
        sizes = {own: size, other: _size(values)}
        if "number" in sizes:  # spreadsheets store times as days, and hours would be 24 times as large
            differs = max(sizes.values()) > 4 * min(sizes.values())
            advice = "Write both as times, such as 0:41:30, or both as numbers in one unit."
        else:  # minutes that were read as hours are 60 times too large
            differs = sizes["short"] > 15 * sizes["time"]
            advice = "If 41:30 means minutes and seconds, write it as 0:41:30."
        if differs:
            found = f"In {table.source}, column {self.name!r} holds {_NOTATIONS[other]}"
            raise InputError(f"{found}, but elsewhere it holds {_NOTATIONS[own]}, seemingly in another unit. {advice}")

    @property
    def is_time(self) -> bool:
        return self.notation in ("time", "short")

    def encode(self, cells: Cells) -> Array:
        assert cells.values is not None
        missing = cells.codes == MISSING
        filled = np.where(missing, self.median, cells.values.astype(np.float64))
        features = [filled, missing] if self.marks_gaps else [filled]
        return np.column_stack(features)

    def spell(self, value: float, digits: int = 7) -> str:
        if self.scale == "date":
            return as_date(value)
        if self.is_time:
            return as_time(value)
        rounded = float(f"{value:.{digits}g}")
        return f"{rounded:.10g}"

    def unfamiliar(self, cells: Cells) -> np.ndarray:
        """Mark the values that lie outside the fitted range by more than half its width."""
        assert cells.values is not None
        width = self.high - self.low + 1e-6 * abs(self.low)  # a constant column may differ by rounding
        middle = (self.low + self.high) / 2
        return np.asarray(np.abs(cells.values - middle) > width)


@dataclass(frozen=True)
class Categorical:
    """A column of categories. Each common label gets an indicator, and rare and unseen labels share one."""

    name: str
    labels: tuple[str, ...]  # the first is "", for a missing value
    common: tuple[int, ...]  # positions in `labels`
    rare: int  # how many labels share the last indicator; with none, there is no such indicator
    marks_gaps: bool
    private: tuple[int, ...] = ()  # positions of the labels that so few rows have that they could identify a person
    private_share: float = 0.0  # the share of rows that have one, in the sample where it is larger

    @property
    def features(self) -> list[str]:
        values = [self.labels[code] or self.missing_name for code in self.common]
        if self.rare:
            values.append(self.other_name)
        return [f"{self.name} = {value}" for value in values]

    @property
    def missing_feature(self) -> int | None:
        return 0 if MISSING in self.common else None

    @property
    def missing_name(self) -> str:
        return self._unused("missing")

    @property
    def other_name(self) -> str:
        return self._unused("other")

    def without_private_labels(self) -> "Categorical":
        """Return a column that encodes every row as this one does, but does not know the private labels."""
        kept = np.setdiff1d(np.arange(len(self.labels)), self.private)
        common = tuple(np.searchsorted(kept, self.common).tolist())
        labels = tuple(self.labels[code] for code in kept)
        return replace(self, labels=labels, common=common, private=())

    def _unused(self, word: str) -> str:
        """Put the word in brackets until it differs from every real label."""
        return self._unused(f"({word})") if word in self._keys else word

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(key_of, self.labels))

    @classmethod
    def learn(cls, name: str, tables: Sequence[Table], for_weights: bool) -> "Categorical":
        labels = _labels_of(name, tables)
        by_side = [np.bincount(table.codes(name, labels), minlength=len(labels)) for table in tables]
        marks_gaps = _has_indicator(by_side, for_weights)
        counts = np.sum(by_side, axis=0)
        if not marks_gaps:
            counts[MISSING] = 0
        commonest = np.argsort(counts, kind="stable")[1 - MOST_LABELS :]
        common = np.sort(commonest[counts[commonest] >= LEAST_COUNT])
        private = 1 + np.flatnonzero(counts[1:] < LEAST_COUNT)
        private_shares = [side[private].sum() / max(side.sum(), 1) for side in by_side]
        return cls(
            name=name,
            labels=labels,
            common=tuple(common.tolist()),
            rare=int(np.count_nonzero(counts)) - len(common),
            marks_gaps=marks_gaps,
            private=tuple(private.tolist()),
            private_share=float(max(private_shares)),
        )

    @classmethod
    def unpooled(cls, name: str, tables: Sequence[Table]) -> "Categorical":
        """Give every label an indicator, and missing values none."""
        labels = _labels_of(name, tables)
        return cls(name, labels, common=tuple(range(1, len(labels))), rare=0, marks_gaps=False)

    def read(self, table: Table) -> Cells:
        return Cells(table.codes(self.name, self.labels))

    def encode(self, cells: Cells) -> Array:
        indicators = cells.codes[:, None] == np.array(self.common)
        if self.rare:
            indicators = np.column_stack([indicators, ~indicators.any(1)])
        return np.asarray(indicators, np.float64)

    def unfamiliar(self, cells: Cells) -> np.ndarray:
        """Mark the labels that the column does not know, unless they are few enough to be its private ones."""
        unknown = cells.codes < 0
        expected = min(2 * self.private_share, (1 + self.private_share) / 2)
        are_too_many = unknown.sum() > expected * len(unknown)
        return np.asarray(unknown & are_too_many)


Column = Number | Categorical


def unmarked_missing(column: Column, cells: Cells) -> np.ndarray:
    """Mark the rows whose value is missing, if the column has no indicator for that."""
    return np.asarray((cells.codes == MISSING) & (not column.marks_gaps))


def _labels_of(name: str, tables: Sequence[Table]) -> tuple[str, ...]:
    """Return a column's labels in all the tables, starting with "" for a missing value."""
    counts = [table.counts(name) for table in tables]
    return tuple(join_labels([{"": 0}, *counts]))


def _size(values: Array) -> float:
    """Return the median magnitude of the values that are not 0, or NaN if there are none."""
    sizes = np.abs(values)
    sizes = sizes[sizes > 0]
    return float(np.median(sizes)) if len(sizes) else np.nan


def _has_indicator(counts: Sequence[np.ndarray], for_weights: bool) -> bool:
    """Decide whether missing values get an indicator feature.

    They need ``LEAST_COUNT`` rows. For weights, they must also not be far rarer in the denominator than in the
    numerator. No weights could match such an indicator, and the fit would in effect ignore those numerator rows.
    """
    numerator, denominator = (side[MISSING] for side in counts)
    if numerator + denominator < LEAST_COUNT:
        return False
    if not for_weights:
        return True
    numerator_share, denominator_share = (side[MISSING] / side.sum() for side in counts)
    most_ratio = _MOST_MISSING_RATIO if denominator >= LEAST_COUNT else 2
    return bool(numerator_share <= denominator_share * most_ratio)


def _differ_by_precision(distinct: Array) -> bool:
    """Return whether some values differ only as float32 and float64 versions of one number do.

    The column is then rounded to float32. Otherwise trees would tell the samples apart by the two versions of 0.3.
    """
    low, high = usual_range(distinct)
    if len(distinct) > 10_000 or max(-low, high) > 1e3 * (high - low):  # many values merge by chance
        return False
    if np.abs(distinct).max() >= 1e30:
        return False
    distinct_as_single = np.unique(distinct.astype(np.float32))
    return len(distinct_as_single) <= 0.995 * len(distinct)
