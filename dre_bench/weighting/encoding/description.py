"""Describe to the user how each column was read."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dre_bench.reading.labels import join_labels, key_of
from dre_bench.reading.numerals import NA_TEXTS
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.columns import MISSING, Categorical, Cells, Column, Number, unmarked_missing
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
    if isinstance(column, Number):
        parts: list[str] = [column.scale]
    else:
        parts = [f"category of {len(column.labels) - 1} value{'s' * (len(column.labels) != 2)}"]
        parts += [f"{column.rare} rare ones pooled"] if column.rare else []
    missing = sum(np.count_nonzero(side.codes == MISSING) for side in sides)
    return ", ".join(parts + [f"{missing:,} missing"] * bool(missing))


def column_notes(column: Column, sides: Sequence[Cells], tables: Sequence[Table], filled: bool) -> Iterator[str]:
    """Yield the notes on one column. ``filled`` says that the numerator's missing values may have been imputed."""
    name = column.name
    if filled and (missing := int(unmarked_missing(column, sides[0]).sum())) >= _MOST_NAMED:
        yield (
            f"Column {name!r} has {missing:,} gaps in the numerator and hardly any in the denominator, "
            "so they are filled from similar rows for the fit."
        )
    if isinstance(column, Categorical):
        yield from _label_notes(name, tables)
        return
    if is_named_like_a_weight(name):
        yield (
            f"Column {name!r} is used as a feature. If it holds sampling weights, name it in --numerator-weight "
            "or --denominator-weight."
        )
    for table in tables:
        raw = table[name]
        if raw.dtype.kind in "iu" and len(raw) >= 50 and raw.is_unique and tables[1][name].is_unique:
            yield f"In {table.source}, column {name!r} has distinct whole numbers. If it is an id, name it in --id."


def _label_notes(name: str, tables: Sequence[Table]) -> Iterator[str]:
    labels = join_labels([table.counts(name) for table in tables])
    if joined := [" and ".join(map(repr, spellings)) for spellings in labels.values() if len(spellings) > 1]:
        yield f"In column {name!r}, these spellings count as one value: {'; '.join(joined[:_MOST_NAMED])}."
    if doubted := next((label for label in labels if label and key_of(label) in NA_TEXTS), None):
        yield f"In column {name!r}, {doubted!r} is a value like any other. If it is a gap, name it in --missing."
