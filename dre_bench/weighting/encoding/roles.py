"""Columns that are no features: ids, groups and sampling weights."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key
from dre_bench.common.sampling import Groups
from dre_bench.protocol import Array, InputError
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.table import Table

Names = str | Sequence[str]
_ID_NAME = re.compile(r"|id|index|uuid|unnamed:_\d+|.*[_.-]id")
_WEIGHT_NAME = re.compile(r"(.*[_.-])?([pfas]|sample|sampling|survey)?(weights?|wt|wgt|wght)\d*")


def as_names(names: Names | None) -> list[str]:
    """A string is one name."""
    return [] if names is None else [names] if isinstance(names, str) else list(map(str, names))


def among(name: str, names: Iterable[str]) -> bool:
    return column_key(name) in map(column_key, names)


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(column_key(name)))


def is_named_like_a_weight(name: str) -> bool:
    return bool(_WEIGHT_NAME.fullmatch(column_key(name)))


def counts_rows(table: Table, name: str) -> bool:
    # A row of totals leaves such a column as text, or as floats with a gap.
    if len(table) < LEAST_ROWS or table[name].dtype.kind not in ("iuOf" if table.is_cut else "iuO"):
        return False
    values = table.parse(name).values
    return bool(np.isfinite(values).all() and values[0] % 1 == 0 and (np.diff(values) == 1).all())


def sampling_weights(table: Table, name: str) -> Array:
    values = table.numbers(name).astype(np.float64)
    table.refuse(name, np.isnan(values), "is missing, and every row needs a sampling weight.")
    table.refuse(name, values < 0, "is negative, and a sampling weight cannot be.")
    if not values.any():
        raise InputError(f"In {table.source}, every sampling weight in column {name!r} is 0.")
    return values


def groups_of(tables: Sequence[Table], name: str) -> Groups:
    """One label means one group in both tables. A row without a label is a group of its own."""
    labels = np.concatenate([table.labels(name) if name in table else np.full(len(table), "") for table in tables])
    codes = np.where(labels == "", -1 - np.arange(len(labels)), pd.factorize(labels)[0])
    return codes[: len(tables[0])], codes[len(tables[0]) :]
