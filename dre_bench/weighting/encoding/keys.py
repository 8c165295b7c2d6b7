"""Encode the keys of a table of cells."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from dre_bench.common.sampling import Sampling
from dre_bench.protocol import Array, Sides
from dre_bench.reading import limits
from dre_bench.reading.kinds import Kind
from dre_bench.reading.labels import positions, spelling_of
from dre_bench.reading.table import Remarks, Table
from dre_bench.weighting.encoding.cells import are_shares
from dre_bench.weighting.encoding.columns import MISSING, Categorical, Cells, Column
from dre_bench.weighting.encoding.features import Encoding
from dre_bench.weighting.encoding.pair import learn_encoding
from dre_bench.weighting.encoding.strata import Strata, unlisted_warnings, why_not_strata

_FEW = 20  # distinct integers in both tables together


class Key(Categorical):
    """A categorical key. A missing value does not join the labels that the table lacks, as those get no weight."""

    def encode(self, cells: Cells) -> Array:
        indicators = super().encode(cells)
        if self.rare:
            indicators[cells.codes == MISSING, -1] = 0
        return indicators


class IntegerCodes(Key):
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


def strata_encoding(
    encoding: Encoding, counts: Array, tables: Sequence[Table], sampling: Sampling, remarks: Remarks
) -> Encoding | None:
    """Return an encoding that keeps all cells apart, or None if the table of ``counts`` cannot serve as strata."""
    target, source = tables
    apart = with_cells_apart(encoding, tables)
    fallback = f"{target.source} is fitted as a sample, and not matched cell by cell"
    width = len(apart.features)
    if width > limits.MOST_FEATURES or width * max(map(len, tables)) > limits.MOST_CELLS:
        remarks.note(f"{fallback}: its keys have too many values, {width:,} in all.")
        return None
    samples = Sides(*(apart.encode(apart.read(table)) for table in tables))
    strata = Strata.of(apart, samples, sampling)
    reason = why_not_strata(strata, samples, people=None if are_shares(counts) else counts)
    if reason is not None:
        remarks.note(f"{fallback}: {reason}.")
        return None
    remarks.warnings += unlisted_warnings(strata, source.frame.index.to_numpy() + 1, source.source)
    partial = np.count_nonzero((strata.cell_of < 0) & ~strata.is_unlisted)
    if partial:
        found = f"In {source.source}, a key is missing in {partial:,} of the rows."
        remarks.note(f"{found} Each gets the mean ratio of the cells that it could be in.")
    return apart


def with_cells_apart(encoding: Encoding, tables: Sequence[Table]) -> Encoding:
    """Change an encoding so that it pools none of the target's labels, and no missing value passes for one."""
    return Encoding(tuple(_apart(column, tables) for column in encoding.columns))


def _apart(column: Column, tables: Sequence[Table]) -> Column:
    target, source = (np.unique(column.read(table).codes) for table in tables)
    # Unless the table counts blanks, no weights should match their share, so they get no indicator.
    counts_blanks = MISSING in target
    if not isinstance(column, Categorical):
        # They become the median, so move that off the table's values.
        nudge = 1e-12 * max(abs(column.low), abs(column.high), 1)
        return replace(column, marks_gaps=counts_blanks, median=column.median + nudge)
    unlisted = np.setdiff1d(source, [MISSING, *target])
    key = column if isinstance(column, Key) else Key(**asdict(column))
    return replace(
        key,
        common=tuple(target.tolist()),
        rare=len(unlisted),
        marks_gaps=counts_blanks,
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
