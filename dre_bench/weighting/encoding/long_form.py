"""Margins written as three columns: a variable, one of its levels, and a count."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key
from dre_bench.protocol import InputError
from dre_bench.reading.labels import join_labels
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.roles import among


class LongForm(NamedTuple):
    """The names of the column of variables and of the column of their levels."""

    variable: str
    level: str

    def widened(self, table: Table, kept: Collection[str]) -> Table:
        """Give each variable a column of its own, beside the ``kept`` ones. The rows and their numbers stay."""
        variables = _variables(table, self.variable)
        table.refuse(self.variable, variables == "", "names no variable. Write the variable in every row.")
        names = table[self.variable].astype(str).str.strip()
        levels = table[self.level].astype(object)
        columns = {name: table.frame[name] for name in table.names.values() if among(name, kept)}
        for key in dict.fromkeys(variables):
            is_own = variables == key
            table.refuse(self.variable, is_own & among(key, kept), "is no key, and so has no margin.")
            columns[names[is_own].iloc[0]] = levels.where(is_own)
        wide = Table(pd.DataFrame(columns), table.source, table.marks, table.day_first, table.missing)
        wide.frame.index = table.frame.index
        wide.is_typed = table.is_typed
        return wide


def find_long_form(target: Table, source: Table, uses: Collection[str]) -> LongForm | None:
    """Recognise the form by its cells, whatever its header says: one column names the source's columns."""
    names = [name for name in target.names.values() if not among(name, uses)]
    for variable in names:
        found = set(_variables(target, variable)) - {""}
        known = found & source.names.keys()
        is_text = target[variable].dtype.kind == "O"
        others = [name for name in names if name != variable]
        if variable in source or not is_text or not others or 2 * len(known) < max(len(found), 1):
            continue
        matches = {name: _known_levels(target, source, LongForm(variable, name)) for name in others}
        level = max(others, key=matches.__getitem__)
        if matches[level] or len(others) == 1:
            form = LongForm(variable, level)
            _require_no_other_key(target, source, form, others)
            return form
    return None


def _variables(table: Table, name: str) -> np.ndarray:
    """Return each row's cell in the form by which the names of columns are matched."""
    codes, spellings = table.spellings(name)
    return np.take(np.array(list(map(column_key, spellings)), object), codes)


def _known_levels(target: Table, source: Table, form: LongForm) -> int:
    """Count the rows whose level occurs in the source's column for their variable."""
    variables = _variables(target, form.variable)
    count = 0
    for key in (set(variables) - {""}) & source.names.keys():
        labels = [label for label in join_labels([source.counts(key)]) if label]
        is_known = target.codes(form.level, labels) >= 0
        count += int(np.count_nonzero(is_known & (variables == key)))
    return count


def _require_no_other_key(target: Table, source: Table, form: LongForm, names: list[str]) -> None:
    for name in names:
        if name != form.level and name in source:
            found = f"{target.source} lists margins by {form.variable!r} and {form.level!r}, and also has {name!r}."
            raise InputError(f"{found} To cross columns in a margin, give each variable a column of its own.")
