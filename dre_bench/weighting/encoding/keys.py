"""Encode the keys of a table of cells."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from dre_bench.reading.kinds import Kind
from dre_bench.reading.labels import positions, spelling_of
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.columns import MISSING, Categorical, Cells, Column
from dre_bench.weighting.encoding.features import Encoding
from dre_bench.weighting.encoding.pair import learn_encoding

_FEW = 20  # distinct integers in both tables together


class IntegerCodes(Categorical):
    """Integers that are categories. They are read as numbers, so 01, 1 and 1.0 are one, and NA is missing."""

    def read(self, table: Table) -> Cells:
        distinct, inverse = np.unique(table.numbers(self.name), return_inverse=True)
        spellings = ["" if np.isnan(value) else spelling_of(value) for value in distinct]
        return Cells(positions(self.labels, spellings)[inverse])


def learn_keys(tables: Sequence[Table], kinds: dict[str, Kind], *, for_weights: bool) -> Encoding:
    """Learn an encoding in which a key of a few integers is a category."""
    coded = [name for name, kind in kinds.items() if kind == "number" and _has_few_integers(name, tables)]
    parsed = [_with_numbers(table, coded) for table in tables]
    encoding = learn_encoding(parsed, kinds | dict.fromkeys(coded, "category"), for_weights)
    columns = [IntegerCodes(**asdict(column)) if column.name in coded else column for column in encoding.columns]
    return Encoding(tuple(columns))


def with_cells_apart(encoding: Encoding, tables: Sequence[Table]) -> Encoding:
    """Change an encoding so that it pools none of the target's labels, and fills in no missing value."""
    return Encoding(tuple(_apart(column, tables) for column in encoding.columns))


def _apart(column: Column, tables: Sequence[Table]) -> Column:
    target, source = (np.unique(column.read(table).codes) for table in tables)
    has_gaps = MISSING in target or MISSING in source
    if not isinstance(column, Categorical):
        return replace(column, marks_gaps=has_gaps)
    unlisted = np.setdiff1d(source, [MISSING, *target])
    # Without an indicator of its own, a missing value would join the unlisted labels, which get no weight.
    marks_gaps = has_gaps or len(unlisted) > 0
    common = np.union1d(target, [MISSING]) if marks_gaps else target
    return replace(
        column,
        common=tuple(common.tolist()),
        rare=len(unlisted),
        marks_gaps=marks_gaps,
        private=tuple(np.intersect1d(column.private, unlisted).astype(int).tolist()),
    )


def _has_few_integers(name: str, tables: Sequence[Table]) -> bool:
    values = np.concatenate([table.numbers(name) for table in tables])
    distinct = np.unique(values[~np.isnan(values)])
    return len(distinct) <= _FEW and bool((distinct % 1 == 0).all())


def _with_numbers(table: Table, names: list[str]) -> Table:
    """Return a table in which these columns hold the numbers that they spell."""
    parsed = table.take(np.arange(len(table)))
    parsed.frame = parsed.frame.copy()
    for name in names:
        parsed.frame[table[name].name] = pd.Series(table.numbers(name), table.frame.index, dtype=float)
    return parsed
