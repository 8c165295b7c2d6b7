"""Choose which columns are ids and which are features, and which rows of a table of counts are data."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import pandas as pd

from dre_bench.common.samples import match_columns
from dre_bench.protocol import InputError
from dre_bench.reading.kinds import Kind, is_id, kind_of, repeats, unit_advice
from dre_bench.reading.labels import join_labels
from dre_bench.reading.numerals import NA_TEXTS
from dre_bench.reading.table import Remarks, Table
from dre_bench.reading.totals import refuse_subtotals, without_totals
from dre_bench.weighting.encoding.margins import filled_keys
from dre_bench.weighting.encoding.roles import among, as_names

if TYPE_CHECKING:
    from dre_bench.weighting.encoding.reader import Reader


def coded_keys(reader: "Reader", target: Table, source: Table, uses: dict[str, str]) -> list[str]:
    """Return the keys of a table of counts that would be misread, as ``region_id`` or ages that end in 85+ would.

    Unlike an id or free text, a key has the same labels in both tables, and they repeat in the source.
    """
    if reader.numerator_count is None:
        return []
    keys = []
    for name in target.names.values():
        if not name or name not in source or among(name, uses) or reader.is_named_id(name):
            continue
        if not reader.may_be_id(name) and not _holds_text(name, target, source):
            continue
        labels = [label for label in join_labels([target.counts(name)]) if label]
        is_listed = source.codes(name, labels) >= 0
        if repeats(source, name) and is_listed.mean() > 0.5:
            keys.append(name)
    return keys


def _holds_text(name: str, target: Table, source: Table) -> bool:
    """Return whether a column passes for free text, or for numbers though both tables have the same word in it."""
    kind = kind_of(name, [target, source])
    if kind != "number":
        return kind == "free text"
    target_words, source_words = (set(table.labels(name)[table.parse(name).words]) for table in (target, source))
    return bool(target_words & source_words)


def counted_rows(
    reader: "Reader", target: Table, source: Table, uses: dict[str, str], remarks: Remarks
) -> tuple[Table, pd.DataFrame | None]:
    """Set aside the target's totals. If it holds margins, also mark the keys that each row fills."""

    @cache
    def ordinary(name: str) -> set[str]:
        return set(source.labels(name)) - {""} if name in source else set()

    count = reader.numerator_count
    target = without_totals(target, remarks, count, ordinary)
    if count is None:
        return target, None
    ids = [name for name in target.names.values() if reader.may_be_id(name) and target[name].notna().all()]
    names = [name for name in target.names.values() if not among(name, [*uses, *ids])]
    shared = [name for name in names if name in source and reader.is_wanted(name)]
    # R writes NA for a blank key, and the source may have that as a label too.
    na_as_label = filled_keys(target, names, shared, ordinary)
    na_as_blank = filled_keys(target, names, shared, lambda name: ())
    for filled in (na_as_label, na_as_blank):
        fills_every_key = filled.all(axis=1)
        if not fills_every_key.any():
            return target, filled
    refuse_subtotals(target, count, na_as_label)
    return target, None


def choose_ids(reader: "Reader", tables: Sequence[Table], uses: dict[str, str], remarks: Remarks) -> set[str]:
    """Return the keys of the id columns, and note those that were guessed."""
    names = {key: name for table in tables for key, name in table.names.items() if not among(name, uses)}
    guessed = {name for name in names.values() if not reader.is_named_feature(name) and is_id(name, tables)}
    ids = {key: name for key, name in names.items() if reader.is_named_id(name) or name in guessed}
    for name in ids.values():
        remarks.readings[name or "(unnamed)"] = "group" if among(name, as_names(reader.group)) else "id"
        if not reader.columns and reader.is_wanted(name) and not reader.is_named_id(name):
            if name:
                remarks.note(f"Column {name!r} is taken as an id, not a feature. To use it, name it in --columns.")
            else:
                remarks.note("The unnamed column is taken as an id, not a feature.")
        if reader.group is None and name:
            _note_repeats(name, tables, remarks)
    return set(ids)


def _note_repeats(name: str, tables: Sequence[Table], remarks: Remarks) -> None:
    repeating = [table.source for table in tables if repeats(table, name)]
    if repeating:
        advice = f"If such rows belong together, give --group {name}: they are otherwise taken as independent."
        remarks.note(f"In {repeating[0]}, the id {name!r} repeats. {advice}")


def choose_features(
    reader: "Reader",
    tables: Sequence[Table],
    taken: list[str],
    remarks: Remarks,
    *,
    for_weights: bool,
    is_margins: bool,
) -> dict[str, Kind]:
    """Choose the feature columns among those not ``taken``, and return the kind of each."""
    names = {key: name for table in tables for key, name in table.names.items() if not among(name, taken)}
    # Sort by name, so that results do not depend on the order of the columns in the files.
    ordered = [names[key] for key in sorted(names, key=lambda key: (len(key), key))]
    kinds: dict[str, Kind] = {}
    spare = []
    for name in filter(reader.is_wanted, ordered):
        holders = [table for table in tables if name in table]
        kind = kind_of(name, holders)
        if among(name, as_names(reader.categorical)) and kind != "empty":
            kind = "category"
        is_lone = len(holders) == 1
        is_uncounted = reader.numerator_count is not None and name not in tables[0]
        may_be_spare = kind == "category" or is_margins or is_uncounted
        is_spare = is_lone and may_be_spare and not reader.is_named_feature(name)
        if is_spare:
            spare.append(name)
        reason = _why_useless(name, kind, holders, for_weights=for_weights)
        if is_lone and (is_spare or reason):
            reason = f"only in {holders[0].source}"
        if reason:
            remarks.readings[name] = f"set aside: {reason}"
            remarks.note(f"Column {name!r} is {reason}, and is set aside.{unit_advice(name, holders)}")
        else:
            kinds[name] = kind
    _require_matching(tables, kinds, spare)
    if not kinds:
        raise InputError("No column is left to use as a feature.")
    return kinds


def _why_useless(name: str, kind: Kind, holders: Sequence[Table], *, for_weights: bool) -> str | None:
    """Return why a column cannot be a feature, or None if it can."""
    missing = [""] if kind == "category" else NA_TEXTS
    for table in holders:
        if for_weights and table.is_blank(name, missing):
            return f"empty in {table.source}"
    return kind if kind in ("free text", "empty") else None


def _require_matching(tables: Sequence[Table], kinds: dict[str, Kind], spare: list[str]) -> None:
    """Raise if a feature is in only one table.

    ``spare`` lists the columns that are in only one table and can be done without. They are allowed unless the other
    table has an unmatched column too, which suggests that a column was renamed.
    """
    target, source = tables
    names = [*kinds, *spare]
    target_only = [name for name in names if name in target and name not in source]
    source_only = [name for name in names if name in source and name not in target]
    is_renamed = target_only and source_only
    if not is_renamed:
        target_only = [name for name in target_only if name in kinds]
        source_only = [name for name in source_only if name in kinds]
    try:
        match_columns(target_only, source_only, source.source, target.source)
    except InputError as error:
        raise InputError(f"{error} Rename them, or name them in --exclude.") from None
