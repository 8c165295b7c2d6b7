"""Read a user's two tables, and decide which columns are features and which rows are usable."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key, match_columns
from dre_bench.common.sampling import Sampling
from dre_bench.common.signatures import FunctionT, with_options_of
from dre_bench.protocol import Array, InputError, Sides
from dre_bench.reading import limits
from dre_bench.reading.footnotes import without_footnotes
from dre_bench.reading.kinds import Kind, is_id, is_named_like_an_id, kind_of, read_outcome, repeats, unit_advice
from dre_bench.reading.loading import Spelling, SpellingOptions
from dre_bench.reading.numerals import NA_TEXTS
from dre_bench.reading.table import Remarks, Table
from dre_bench.reading.totals import refuse_subtotals, without_totals
from dre_bench.weighting.encoding import roles
from dre_bench.weighting.encoding.cells import cell_order, copies_of, is_grid
from dre_bench.weighting.encoding.description import note_missing
from dre_bench.weighting.encoding.margins import Margin, filled_keys, raked_copy, read_margins
from dre_bench.weighting.encoding.pair import Pair, encode
from dre_bench.weighting.encoding.roles import Names, among, as_names
from dre_bench.weighting.encoding.rows import complete_rows
from dre_bench.weighting.encoding.suspects import suspicions

_UNNAMED = "The unnamed column"
_COUNT_ADVICE = "If each row is a cell that stands for many, name the column of counts in --numerator-count."


def with_reading_options(options: type[Spelling]) -> Callable[[FunctionT], FunctionT]:
    """Add the fields of ``options`` to a function's signature, and their descriptions to its docstring."""

    def add(function: FunctionT) -> FunctionT:
        texts = [(inspect.getdoc(x) or "").partition("----------\n")[2] for x in options.__mro__[:-1]]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Other Parameters", "-" * 16, *texts])
        return with_options_of(options)(function)

    return add


class ReaderOptions(SpellingOptions, total=False):
    """The fields of ``Reader``, so that mypy can check them as keyword arguments."""

    columns: Names
    exclude: Names
    ids: Names
    categorical: Names
    numerator_count: str | None
    numerator_weight: str | None
    denominator_weight: str | None
    group: str | None
    drop_missing: bool


@dataclass(frozen=True, kw_only=True)
class Reader(Spelling):
    """Options that say what each column is for, and the method that reads two tables with them.

    Parameters
    ----------
    columns : str or sequence of str, optional
        Use only these columns as features. Here and below, a string is one name, and letter case and spacing do not
        matter.
    exclude : str or sequence of str, optional
        Do not use these columns as features.
    ids : str or sequence of str, optional
        Columns that identify rows. They are never features. Names such as ``id`` and ``patient_id``, and columns that
        number the rows, are recognised without this.
    categorical : str or sequence of str, optional
        Columns whose numbers are codes for categories.
    numerator_count : str, optional
        The column that says how many units each numerator row stands for, as in a census table. If no row fills every
        other column, the table holds margins, which ``weights`` matches by raking.
    numerator_weight, denominator_weight : str, optional
        The column of sampling weights in that sample. The method must support sampling weights.
    group : str, optional
        A column whose value is shared by dependent rows, such as those of one person. A group stays in one fold, and
        counts as one unit in tests and intervals.
    drop_missing : bool, default=False
        Leave out the rows with a missing or infinite value in a feature or an outcome. By default rows with missing
        values stay, and an infinite value is an error.
    """

    columns: Names = ()
    exclude: Names = ()
    ids: Names = ()
    categorical: Names = ()
    numerator_count: str | None = None
    numerator_weight: str | None = None
    denominator_weight: str | None = None
    group: str | None = None
    drop_missing: bool = False

    @property
    def is_weighted(self) -> bool:
        return (self.numerator_weight, self.denominator_weight) != (None, None)

    def read(
        self,
        numerator: Any,
        denominator: Any,
        *,
        for_weights: bool = False,
        exact_counts: bool = False,
        margins: bool = False,
        outcomes: Names = (),
        seed: int = 0,
    ) -> Pair:
        """Load and encode both samples.

        ``for_weights`` imputes those missing values of the numerator that no weighting of the denominator could match.
        ``exact_counts`` allows sampling weights to be used to keep the shares in ``numerator_count`` exact.
        ``margins`` allows the numerator to be a table of margins.
        """
        remarks, outcomes = Remarks(), as_names(outcomes)
        uses = self._uses(outcomes)
        sources = {"the numerator": numerator, "the denominator": denominator}
        given = self.load_all(sources, lambda name: self.is_text(name) and not among(name, uses))
        self._require_known(given, outcomes)
        self._require_rows(given)
        tables, filled = self._data_rows(given, uses, remarks)
        if filled is not None:  # the values in a margin are categories, so they are read again as text
            if not margins:
                raise InputError(f"{given[0].source} holds margins, which only `weights` takes. This needs whole rows.")
            self = replace(self, categorical=[*as_names(self.categorical), *filled])
            given = self.load_all(sources, lambda name: self.is_text(name) and not among(name, uses))
            tables = [whole.take(part.frame.index.to_numpy()) for whole, part in zip(given, tables, strict=True)]
        ids = self._ids(tables, uses, remarks)
        remarks.readings |= uses
        kinds = self._features(tables, [*ids, *uses], for_weights, remarks, filled is not None)
        note_missing(self.missing, tables, [*kinds, *uses, *as_names(self.group)], remarks)
        if self.numerator_weight and not self.numerator_count and is_grid(tables[0], kinds):
            remarks.note(f"{tables[0].source} is read as a sample of {len(tables[0]):,} rows. {_COUNT_ADVICE}")
        keys, source = kinds if filled is None else {}, given[1]  # a margin's blanks are no missing values
        if self.drop_missing:
            answered = {name: kind_of(name, tables[1:]) for name in outcomes}
            tables = [complete_rows(tables[0], keys, remarks), complete_rows(tables[1], kinds | answered, remarks)]
        complete = np.isin(np.arange(len(source)), tables[1].frame.index)
        self._require_rows(tables)
        tables, sampling, population = self._sampling(tables, keys, exact_counts)
        usable = np.isin(np.arange(len(source)), tables[1].frame.index)
        self._require_rows(tables)
        found: tuple[Margin, ...] = ()
        if filled is None:
            samples, encoding, codes = encode(tables, kinds, for_weights, seed, remarks)
        else:
            counts = roles.sampling_weights(tables[0], self.numerator_count, "count")
            counts *= sampling.weights.numerator if sampling.weights else 1
            encoding, found, total = read_margins(tables, filled, list(kinds), counts, remarks)
            samples, codes, sampling = raked_copy(tables[1], encoding, found, sampling)
            population = total / len(samples.numerator)
        carried = source.frame[[name for key, name in source.names.items() if key in ids]].set_axis(source.index).copy()
        order = tuple(name for name in source.names.values() if name in kinds)
        answers = {name: _answers(tables[1], name, remarks) for name in outcomes}
        rows = usable, source.keep(complete & ~usable), carried
        return Pair(samples, sampling, encoding, codes, order, *rows, remarks, answers, population, found)

    def _data_rows(
        self, given: Sequence[Table], uses: dict[str, str], remarks: Remarks
    ) -> tuple[list[Table], pd.DataFrame | None]:
        """Set aside totals and footnotes. If the target holds margins, also mark the keys that each row fills."""
        target, source = (without_footnotes(table, remarks) for table in given)
        source, count = without_totals(source, remarks), self.numerator_count
        ordinary = cache(lambda name: set(source.labels(name)) - {""} if name in source else set())
        target = without_totals(target, remarks, count, ordinary)
        if count is None:
            return [target, source], None
        ids = [name for name in target.names.values() if self.may_be_id(name) and target[name].notna().all()]
        names = [name for name in target.names.values() if not among(name, [*uses, *ids])]
        shared = [name for name in names if name in source and self._is_wanted(name)]
        # R writes NA for a blank key, and the source may have that as a label too.
        readings = [filled_keys(target, names, shared, labels) for labels in (ordinary, lambda name: ())]
        for filled in (x for x in readings if not x.all(axis=1).any()):
            return [target, source], filled
        refuse_subtotals(target, count, readings[0])
        return [target, source], None

    def is_text(self, name: str) -> bool:
        """Return whether a file's column must be kept as text: an id, a category code or an unused column."""
        return self.may_be_id(name) or among(name, as_names(self.categorical)) or not self._is_wanted(name)

    def may_be_id(self, name: str) -> bool:
        return self._is_named_id(name) or (is_named_like_an_id(name) and not self._is_named_feature(name))

    def _is_named_id(self, name: str) -> bool:
        return among(name, [*as_names(self.ids), *as_names(self.group)])

    def _uses(self, outcomes: list[str]) -> dict[str, str]:
        """Map each column of sampling weights, counts or outcomes to that role."""
        weights = [*as_names(self.numerator_weight), *as_names(self.denominator_weight)]
        uses = {"sampling weight": weights, "count": as_names(self.numerator_count), "outcome": outcomes}
        return {name: use for use, names in uses.items() for name in names}

    def _is_named_feature(self, name: str) -> bool:
        return among(name, [*as_names(self.columns), *as_names(self.categorical)])

    def _is_wanted(self, name: str) -> bool:
        columns = as_names(self.columns)
        return (not columns or among(name, columns)) and not among(name, as_names(self.exclude))

    def _require_known(self, tables: Sequence[Table], outcomes: list[str]) -> None:
        known = {key: name for table in tables for key, name in table.names.items()}
        for names in (self.columns, self.exclude, self.ids, self.categorical, self.group):
            for name in as_names(names):
                if column_key(name) not in known:
                    raise InputError(f"Neither table has a column {name!r}. They have: {', '.join(known.values())}.")
        for name in as_names(self.numerator_count):
            tables[0].require(name)
        for name in outcomes:
            tables[1].require(name)

    def _require_rows(self, tables: Sequence[Table]) -> None:
        leasts = 1 if self.numerator_count else limits.LEAST_ROWS, limits.LEAST_ROWS
        for table, least, advice in zip(tables, leasts, (f" {_COUNT_ADVICE}", ""), strict=True):
            if len(table) < least:
                raise InputError(f"{table.source} has {len(table)} usable rows, and needs at least {least}.{advice}")

    def _ids(self, tables: Sequence[Table], uses: dict[str, str], remarks: Remarks) -> set[str]:
        """Return the keys of the id columns, and note those that were guessed."""
        names = {key: name for table in tables for key, name in table.names.items() if not among(name, uses)}
        guessed = {name for name in names.values() if not self._is_named_feature(name) and is_id(name, tables)}
        ids = {key: name for key, name in names.items() if self._is_named_id(name) or name in guessed}
        for name in ids.values():
            remarks.readings[name or "(unnamed)"] = "group" if among(name, as_names(self.group)) else "id"
            if not self.columns and self._is_wanted(name) and not self._is_named_id(name):
                which, advice = (f"Column {name!r}", " To use it, name it in --columns.") if name else (_UNNAMED, "")
                remarks.note(f"{which} is taken as an id, not a feature.{advice}")
            if self.group is None and name and (repeating := [x.source for x in tables if repeats(x, name)]):
                advice = f"If such rows belong together, give --group {name}: they are otherwise taken as independent."
                remarks.note(f"In {repeating[0]}, the id {name!r} repeats. {advice}")
        return set(ids)

    def _features(
        self, tables: Sequence[Table], taken: list[str], for_weights: bool, remarks: Remarks, is_margins: bool
    ) -> dict[str, Kind]:
        """Choose the feature columns among those not ``taken``, and return the kind of each."""
        names = {key: name for table in tables for key, name in table.names.items() if not among(name, taken)}
        kinds: dict[str, Kind] = {}
        lone_categories = []
        # Sort by name, so that results do not depend on the order of the columns in the files.
        for name in filter(self._is_wanted, map(names.__getitem__, sorted(names, key=lambda key: (len(key), key)))):
            holders = [table for table in tables if name in table]
            kind = kind_of(name, holders)
            if among(name, as_names(self.categorical)) and kind != "empty":
                kind = "category"
            is_remark = len(holders) == 1 and (kind == "category" or is_margins) and not self._is_named_feature(name)
            lone_categories += [name] * is_remark
            missing = [""] if kind == "category" else NA_TEXTS
            blank = [table.source for table in holders if for_weights and table.is_blank(name, missing)]
            if is_remark or blank or kind in ("free text", "empty"):
                reason = f"empty in {blank[0]}" if blank else kind
                reason = f"only in {holders[0].source}" if len(holders) == 1 else reason
                remarks.readings[name] = f"set aside: {reason}"
                remarks.note(f"Column {name!r} is {reason}, and is set aside.{unit_advice(name, holders)}")
            else:
                kinds[name] = kind
        _require_matching(tables, kinds, lone_categories)
        if not kinds:
            raise InputError("No column is left to use as a feature.")
        return kinds

    def _sampling(
        self, tables: Sequence[Table], keys: dict[str, Kind], exact_counts: bool
    ) -> tuple[list[Table], Sampling, float]:
        """Repeat each cell of the ``keys`` by its count, and drop rows whose sampling weight is 0.

        Return the tables, their weights and groups, and the number of units that each numerator row stands for.
        """
        names = self.numerator_weight, self.denominator_weight
        weights = list(map(roles.sampling_weights, tables, names))
        target, population = tables[0], 1.0
        if self.numerator_count is not None and keys:
            counts = roles.sampling_weights(target, self.numerator_count, "count")
            order = cell_order(target, keys, counts, weights[0])
            copies, shares = copies_of(counts[order], exact_counts, target.source)
            target, weights[0] = target.take(order.repeat(copies)), (weights[0][order] * shares).repeat(copies)
            population = counts.sum() / len(target)
        kept = [table.keep(side > 0) for table, side in zip((target, tables[1]), weights, strict=True)]
        positive = Sides(*(side[side > 0] for side in weights)) if self.is_weighted or np.ptp(weights[0]) else None
        return kept, Sampling(positive, None if self.group is None else roles.groups_of(kept, self.group)), population


def _answers(table: Table, name: str, remarks: Remarks) -> Array:
    """Read an outcome, and tell of its missing values and outliers."""
    values, label = read_outcome(table, name)
    if label is not None:
        remarks.readings[name] = f"outcome: the share of {label!r}"
    if (answered := np.count_nonzero(~np.isnan(values))) < limits.LEAST_ROWS:
        raise InputError(f"The outcome {name!r} has {answered} values, and at least {limits.LEAST_ROWS} are needed.")
    if answered < len(values):
        missing = f"The outcome {name!r} is missing in {len(values) - answered:,} rows."
        remarks.note(f"{missing} For its mean, the other rows are weighted to the target by a fit of their own.")
    remarks.warnings += suspicions(name, "number", [table]) if label is None else []
    return values


def _require_matching(tables: Sequence[Table], kinds: dict[str, Kind], spare: list[str]) -> None:
    """Raise if a feature is in only one table.

    ``spare`` lists the categorical columns that are in only one table. They are allowed unless the other table has an
    unmatched column too, which suggests that a column was renamed.
    """
    names = [*kinds, *spare]
    lone = [[name for name in names if name in table and name not in other] for table, other in (tables, tables[::-1])]
    is_renamed = all(lone)
    first, second = ([name for name in side if is_renamed or name in kinds] for side in lone)
    try:
        match_columns(first, second, tables[1].source, tables[0].source)
    except InputError as error:
        raise InputError(f"{error} Rename them, or name them in --exclude.") from None
