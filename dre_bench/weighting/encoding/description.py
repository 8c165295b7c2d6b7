"""In words, how each column was read, and what the user should know of it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.columns import STATES, Categorical, Cells, Column, Number
from dre_bench.weighting.encoding.roles import is_named_like_a_weight

_MOST_NAMED = 3
_log = logging.getLogger(__name__)


@dataclass
class Remarks:
    readings: dict[str, str] = field(default_factory=dict)  # column -> how it was read
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(text)
        _log.warning("%s", text)


def describe_column(column: Column, sides: Sequence[Cells]) -> str:
    counts = sum(np.bincount(side.codes, minlength=len(column.labels)) for side in sides)
    assert isinstance(counts, np.ndarray)
    if isinstance(column, Number):
        gaps = [f"{count:,} {state}" for state, count in zip(STATES[1:], counts[1:], strict=True) if count]
        return ", ".join([column.scale, *gaps])
    parts = [f"category of {len(column.labels) - 1} value{'s' * (len(column.labels) != 2)}"]
    parts += [f"{column.rare} rare ones pooled"] if column.rare else []
    return ", ".join(parts + [f"{counts[0]:,} missing"] * bool(counts[0]))


def column_notes(column: Column, sides: Sequence[Cells], tables: Sequence[Table], filled: bool) -> Iterator[str]:
    """``filled`` says that the numerator's gaps without an indicator took the values of similar rows."""
    name = column.name
    if filled and (gaps := int(column.unmarked_gaps(sides[0]).sum())) >= _MOST_NAMED:
        yield (
            f"Column {name!r} has {gaps:,} gaps in the numerator and hardly any in the denominator, "
            "so they are filled from similar rows for the fit."
        )
    if isinstance(column, Categorical):
        return
    if is_named_like_a_weight(name):
        yield (
            f"Column {name!r} is used as a feature. If it holds sampling weights, name it in --numerator-weight "
            "or --denominator-weight."
        )
    for cells, table in zip(sides, tables, strict=True):
        raw = table[name]
        if len(wild := raw[cells.codes > 1]):
            named = ", ".join(
                f"row {row + 1} ({cell})" for row, cell in zip(wild.index[:_MOST_NAMED], wild, strict=False)
            )
            more = f" and {len(wild) - _MOST_NAMED:,} more" if len(wild) > _MOST_NAMED else ""
            yield f"In {table.source}, column {name!r} has values far from all others, taken as unknown: {named}{more}."
        if raw.dtype.kind in "iu" and len(raw) >= 50 and raw.is_unique:
            yield f"In {table.source}, column {name!r} has distinct whole numbers. If it is an id, name it in --id."
