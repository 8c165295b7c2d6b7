"""Describe to the user how each column was read."""

from collections.abc import Iterator, Sequence

import numpy as np

from dre_bench.protocol import InputError
from dre_bench.reading.kinds import unit_advice
from dre_bench.reading.labels import join_labels, key_of
from dre_bench.reading.numerals import NA_TEXTS
from dre_bench.reading.table import Remarks, Table, missing_option, scopes_of
from dre_bench.weighting.encoding.columns import MISSING, Categorical, Cells, Column, Number, unmarked_missing
from dre_bench.weighting.encoding.roles import is_named_like_a_weight

_MOST_NAMED = 3


def note_missing(texts: Sequence[str], tables: Sequence[Table], names: Sequence[str], remarks: Remarks) -> None:
    """Note the cells that each bare ``missing`` value took. Raise if COLUMN=VALUE names no column."""
    for text in texts:
        if any(name in table for name, _ in scopes_of(text) for table in tables):
            continue
        taken = []
        for name in dict.fromkeys(names):
            count = sum(table.holds(name, [text]).sum() for table in tables if name in table)
            if count:
                noun = "cells" if count > 1 else "cell"
                taken.append(f"{count:,} {noun} of {name!r}")
        if scopes_of(text) and not taken:
            raise InputError(f"--missing {text} names no column, and no cell holds that text. Check its spelling.")
        note = f"The value {text!r} is read as missing in {', '.join(taken) or 'no cell'}."
        if len(taken) > 1:
            note += f" For one column only, give {missing_option('COLUMN', text)}."
        remarks.note(note)


def describe_column(column: Column, sides: Sequence[Cells]) -> str:
    if isinstance(column, Number):
        parts: list[str] = [column.scale]
        if column.is_time:
            parts.append("hours:minutes in days" if column.notation == "short" else "time in days")
    else:
        count = len(column.labels) - 1
        noun = "value" if count == 1 else "values"
        parts = [f"category of {count} {noun}"]
        if column.rare:
            parts.append(f"{column.rare} rare ones pooled")
    missing = sum(np.count_nonzero(side.codes == MISSING) for side in sides)
    if missing:
        parts.append(f"{missing:,} missing")
    return ", ".join(parts)


def column_notes(column: Column, sides: Sequence[Cells], tables: Sequence[Table], filled: bool) -> Iterator[str]:
    """Yield the notes on one column. ``filled`` says that the numerator's missing values may have been imputed."""
    name = column.name
    missing = int(unmarked_missing(column, sides[0]).sum())
    if filled and missing >= _MOST_NAMED:
        where = f"Column {name!r} has {missing:,} missing values in the numerator and hardly any in the denominator"
        yield f"{where}, so they are imputed from similar rows for the fit."
    if isinstance(column, Categorical):
        yield from _label_notes(column.without_private_labels(), tables)
        if advice := unit_advice(name, tables):
            yield f"Column {name!r} is read as categories.{advice}"
        return
    if column.is_time:
        yield from _time_notes(name, tables)
        return
    if is_named_like_a_weight(name):
        advice = "If it holds sampling weights, name it in --numerator-weight or --denominator-weight."
        yield f"Column {name!r} is used as a feature. {advice}"
    for table in tables:
        raw = table[name]
        are_many_integers = raw.dtype.kind in "iu" and len(raw) >= 50
        if are_many_integers and raw.is_unique and tables[1][name].is_unique:
            yield f"In {table.source}, column {name!r} has distinct whole numbers. If it is an id, name it in --id."


def _time_notes(name: str, tables: Sequence[Table]) -> Iterator[str]:
    for table in tables:
        if table.notation(name) == "number" and not table.is_blank(name):
            yield f"In {table.source}, column {name!r} holds plain numbers. They are read as days, to match the times."


def _label_notes(column: Categorical, tables: Sequence[Table]) -> Iterator[str]:
    name = column.name
    labels = join_labels([table.counts(name) for table in tables])
    merged = [labels[label] for label in column.labels if len(labels.get(label, ())) > 1]
    if merged:
        joined = [" and ".join(map(repr, spellings)) for spellings in merged]
        yield f"In column {name!r}, these spellings count as one value: {'; '.join(joined[:_MOST_NAMED])}."
    keys = set(map(key_of, labels))
    dotted = [label for label in column.labels if label and f"{key_of(label)}." in keys]
    if dotted:
        yield f"In column {name!r}, {dotted[0]!r} also occurs with a period after it. They count as two values."
    doubted = next((label for label in labels if label and key_of(label) in NA_TEXTS), None)
    if doubted:
        yield f"In column {name!r}, {doubted!r} is a label. If it is no answer, give {missing_option(name, doubted)}."
