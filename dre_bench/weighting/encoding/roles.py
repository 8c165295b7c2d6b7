"""Recognise and read the columns that are not features: ids, groups and sampling weights."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from dre_bench.common.samples import column_key
from dre_bench.common.sampling import Groups
from dre_bench.protocol import Array, InputError
from dre_bench.reading.labels import join_labels
from dre_bench.reading.table import Table

Names = str | Sequence[str]
_WEIGHT_NAME = re.compile(r"((.*[_.-])?([pfa]|sample|sampling|survey|design|base|final)[_.-]?)?(weights?|wt|wgt|wght)")


def as_names(names: Names | None) -> list[str]:
    """Return a list of column names. A string is one name, even if it holds commas."""
    if names is None:
        return []
    if isinstance(names, str):
        return [names]
    return list(map(str, names))


def among(name: str, names: Iterable[str]) -> bool:
    return column_key(name) in map(column_key, names)


def is_named_like_a_weight(name: str) -> bool:
    return bool(_WEIGHT_NAME.fullmatch(column_key(name)))


def sampling_weights(table: Table, name: str | None, what: str = "sampling weight") -> Array:
    """Read a column of weights or counts. Without a name, every row has 1."""
    if name is None:
        return np.ones(len(table))
    values = table.numbers(name).astype(np.float64)
    table.refuse(name, np.isnan(values), f"is missing, and every row needs a {what}.")
    table.refuse(name, values < 0, f"is negative, and a {what} cannot be.")
    if not values.any():
        raise InputError(f"In {table.source}, every {what} in column {name!r} is 0.")
    return values


def groups_of(tables: Sequence[Table], name: str) -> Groups:
    """Return a group number for each row of both tables.

    A label means the same group in both. A row without a label is a group of its own.
    """
    counts = [table.counts(name) for table in tables if name in table]
    labels = list(join_labels([{"": 0}, *counts]))
    by_table = [table.codes(name, labels) if name in table else np.zeros(len(table), int) for table in tables]
    codes = np.concatenate(by_table)
    own_groups = -1 - np.arange(len(codes))
    codes = np.where(codes == 0, own_groups, codes)
    return codes[: len(tables[0])], codes[len(tables[0]) :]
