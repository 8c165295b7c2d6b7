"""Warn of suspicious numbers: outliers, codes for missing values and uneven rounding. No value is changed."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from dre_bench.protocol import Array
from dre_bench.reading.dates import as_date
from dre_bench.reading.labels import spelling_of
from dre_bench.reading.numerals import decimals
from dre_bench.reading.table import Scale, Table, missing_option

_MOST_NAMED = 3
_FEW = 100  # distinct values
_NINES = re.compile(r"-9+|99+")  # as surveys code an answer that was not given


def suspicions(name: str, scale: Scale, tables: Sequence[Table]) -> Iterator[str]:
    """Yield the warnings on one column of numbers or dates."""
    sides = [table.numbers(name, scale) for table in tables]
    distinct = [np.unique(side[~np.isnan(side)]).astype(np.float64) for side in sides]
    if not all(map(len, distinct)):
        return
    is_time = any(table.notation(name, scale) != "number" for table in tables)
    far = _far_values(distinct)
    if len(far):
        far_text = as_date(far[0]) if scale == "date" else spelling_of(far[0])
        if is_time:
            _, cell = _first_cell(far[0], name, tables, sides)
            far_text = spelling_of(cell.iloc[0])
        places = "; ".join(_place(value, name, tables, sides) for value in far[:_MOST_NAMED])
        if len(far) > _MOST_NAMED:
            places += f"; and {len(far) - _MOST_NAMED:,} more"
        advice = f"If one is a typo, or means no answer, give an option such as {missing_option(name, far_text)}."
        yield f"Column {name!r} has values far from its others: {places}. They are used as they are. {advice}"
    if scale == "date" or is_time:
        return
    for exact, rounded in permutations(range(len(tables)), 2):
        if example := _rounding(distinct[exact], distinct[rounded]):
            found = f"{tables[exact].source} has {example[0]:.10g} where {tables[rounded].source} has {example[1]:.10g}"
            yield f"Column {name!r} seems to differ by rounding: {found}. Round both alike, or that counts as a shift."


def usual_range(distinct: Array) -> tuple[float, float]:
    """Return the range of the sorted distinct values, without outliers.

    From the middle outward, the range ends at the first unusually wide step between neighbours. Each value counts once,
    so a code such as -999 is an outlier however many rows hold it.
    """
    if len(distinct) < 3:
        return distinct[0], distinct[-1]
    wanted = max(3, len(distinct) // 20)
    available = (len(distinct) - 1) // 3
    tail = max(1, min(wanted, available))  # the values at each end that may be outliers

    def end(rising: Array) -> float:
        steps = np.diff(rising)
        inner_ends = rising[-tail - 1 : -1]
        widths = np.maximum(inner_ends - rising[tail], steps.min())
        is_wide = steps[-tail:] > _wide(len(rising)) * widths
        return float(inner_ends[is_wide.argmax()] if is_wide.any() else rising[-1])

    return -end(-distinct[::-1]), end(distinct)


def _wide(distinct: int) -> float:
    """Return how wide a step must be to set off an outlier, in widths of the usual range.

    The threshold is higher when there are few distinct values, since wide steps are then natural.
    """
    return 2 + 20 / distinct


def _far_values(sides: Sequence[Array]) -> Array:
    """Return the outliers, the farthest first.

    Each sample has its own usual range, so that a small sample far from the other is not all taken for outliers.
    """
    distinct = np.unique(np.concatenate(sides))
    ranges = np.array(list(map(usual_range, sides)))
    beyond = np.maximum(ranges.min() - distinct, distinct - ranges.max())
    is_far = beyond > _wide(len(distinct)) * np.ptp(ranges)
    if len(distinct) > 3:
        usual_step = np.median(np.diff(distinct))
        for end, neighbour in ((0, 1), (-1, -2)):
            stands_apart = abs(distinct[end] - distinct[neighbour]) > 20 * usual_step
            if stands_apart and _NINES.fullmatch(spelling_of(distinct[end])):
                is_far[end] = True
    farthest_first = np.argsort(-beyond[is_far])
    return np.asarray(distinct[is_far][farthest_first])


def _first_cell(
    value: float, name: str, tables: Sequence[Table], sides: Sequence[Array]
) -> tuple[Table, "pd.Series[Any]"]:
    """Return the first table that holds the value, and its first such cell."""
    table, side = next((table, side) for table, side in zip(tables, sides, strict=True) if (side == value).any())
    return table, table[name].iloc[[(side == value).argmax()]]


def _place(value: float, name: str, tables: Sequence[Table], sides: Sequence[Array]) -> str:
    count = sum(int((side == value).sum()) for side in sides)
    table, cell = _first_cell(value, name, tables, sides)
    where = f"{count:,} rows" if count > 1 else f"row {cell.index[0] + 1} of {table.source}"
    return f"{spelling_of(cell.iloc[0])} in {where}"


def _rounding(exact: Array, rounded: Array) -> tuple[float, float] | None:
    """Return a value and its rounded form if ``rounded`` seems to be ``exact`` with fewer decimals, or else None."""
    if not 2 <= len(exact) <= _FEW or not 2 <= len(rounded) <= _FEW:
        return None
    distances = np.abs(exact[:, None] - rounded)
    nearest = rounded[distances.argmin(axis=1)]
    errors = np.abs(exact - nearest)
    places = np.array(list(map(decimals, nearest)))
    agrees = errors <= 0.5001 * 10.0**-places
    is_longer = np.array(list(map(decimals, exact))) > max(map(decimals, rounded))
    is_beyond_precision = errors > 1e-7 * np.abs(exact)
    is_shorter = agrees & is_longer & is_beyond_precision & ~np.isin(nearest, exact)
    if agrees.mean() < 0.8 or len(set(nearest)) < 0.8 * len(exact) or not is_shorter.any():
        return None
    return exact[is_shorter][0], nearest[is_shorter][0]
