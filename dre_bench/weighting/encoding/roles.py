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
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return list(map(str, names))


def distinct_names(names: Names | None) -> list[str]:
    """Return the names in order, each column once."""
    by_key: dict[str, str] = {}
    for name in as_names(names):
        by_key.setdefault(column_key(name), name)
    return list(by_key.values())


def one_name(names: Names | None, option: str) -> str | None:
    """Return the column that an option names, if any. Raise if it names several."""
    found = distinct_names(names)
    if len(found) > 1:
        raise InputError(f"{option} takes one column, and was given {len(found)}: {', '.join(map(repr, found[:5]))}.")
    return found[0] if found else None


def among(name: str, names: Iterable[str]) -> bool:
    return column_key(name) in map(column_key, names)


def is_named_like_a_weight(name: str) -> bool:
    return bool(_WEIGHT_NAME.fullmatch(column_key(name)))


def signed_weights(table: Table, name: str | None, what: str = "sampling weight") -> Array:
    """Read a column of weights of any sign. Without a name, every row has 1."""
    if name is None:
        return np.ones(len(table))
    values = table.numbers(name).astype(np.float64)
    table.refuse(name, np.isnan(values), f"is missing, and every row needs a {what}.")
    return values


def sampling_weights(table: Table, name: str | None, what: str = "sampling weight") -> Array:
    """Read a column of weights or counts for a fit, which can use no negative one."""
    values = signed_weights(table, name, what)
    if name is None:
        return values
    table.refuse(name, values < 0, f"is negative, and a {what} cannot be.")
    if not values.any():
        raise InputError(f"In {table.source}, every {what} in column {name!r} is 0.")
    return values


def groups_of(tables: Sequence[Table], names: Sequence[str]) -> Groups:
    """Return a group number for each row of both tables. Rows share one if they agree in all these columns.

    A label means the same in both tables. A row without any label is a group of its own.
    """
    for table in tables:
        # With only some of the columns, a table's groups would be coarser than the other's.
        if any(name in table for name in names):
            for name in names:
                table.require(name)
    labels = np.column_stack([_label_codes(tables, name) for name in names])
    _, codes = np.unique(labels, axis=0, return_inverse=True)
    own_groups = -1 - np.arange(len(labels))
    codes = np.where(labels.any(axis=1), codes.ravel(), own_groups)
    return codes[: len(tables[0])], codes[len(tables[0]) :]


def _label_codes(tables: Sequence[Table], name: str) -> np.ndarray:
    """Return a number for the label of each row of both tables, which is 0 if it has none."""
    counts = [table.counts(name) for table in tables if name in table]
    labels = list(join_labels([{"": 0}, *counts]))
    by_table = [table.codes(name, labels) if name in table else np.zeros(len(table), int) for table in tables]
    return np.concatenate(by_table)
