"""Read a user's two tables, and decide which columns are features and which rows are usable."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dre_bench.common.samples import column_key
from dre_bench.common.sampling import Sampling
from dre_bench.common.signatures import FunctionT, with_options_of
from dre_bench.protocol import Array, InputError, Sides
from dre_bench.reading import limits
from dre_bench.reading.footnotes import without_footnotes
from dre_bench.reading.kinds import Kind, is_named_like_an_id, kind_of, read_outcome
from dre_bench.reading.loading import Spelling, SpellingOptions
from dre_bench.reading.table import Remarks, Table
from dre_bench.reading.totals import without_totals
from dre_bench.weighting.encoding import roles
from dre_bench.weighting.encoding.cells import cell_order, copies_of, is_grid, units_counted
from dre_bench.weighting.encoding.choosing import choose_features, choose_ids, coded_keys, counted_rows
from dre_bench.weighting.encoding.description import note_missing
from dre_bench.weighting.encoding.keys import learn_keys, strata_encoding
from dre_bench.weighting.encoding.long_form import LongForm, find_long_form
from dre_bench.weighting.encoding.margins import Margin, raked_copy, read_margins
from dre_bench.weighting.encoding.pair import Pair, encode, encode_with
from dre_bench.weighting.encoding.roles import Names, among, as_names
from dre_bench.weighting.encoding.rows import complete_rows
from dre_bench.weighting.encoding.suspects import suspicions

_COUNT_ADVICE = "If each row is a cell that stands for many, name the column of counts in --numerator-count."


def with_reading_options(options: type[Spelling]) -> Callable[[FunctionT], FunctionT]:
    """Add the fields of ``options`` to a function's signature, and their descriptions to its docstring."""

    def add(function: FunctionT) -> FunctionT:
        lines = [inspect.getdoc(function) or "", "", "Other Parameters", "-" * 16]
        for base in options.__mro__[:-1]:
            _, _, parameters = (inspect.getdoc(base) or "").partition("----------\n")
            lines.append(parameters)
        function.__doc__ = "\n".join(lines)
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
    group: Names | None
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
        other column, or if those are a variable and its level, the table holds margins, which ``weights`` rakes to.
    numerator_weight, denominator_weight : str, optional
        The column of sampling weights in that sample. The method must support sampling weights.
    group : str or sequence of str, optional
        A column whose value is shared by dependent rows, such as those of one person. With several columns, a group is
        the rows that agree in all of them. A group stays in one fold, and counts as one unit in tests and intervals.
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
    group: Names | None = None
    drop_missing: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in ("numerator_count", "numerator_weight", "denominator_weight"):
            option = f"--{field.replace('_', '-')}"
            object.__setattr__(self, field, roles.one_name(getattr(self, field), option))
        object.__setattr__(self, "group", tuple(roles.distinct_names(self.group)) or None)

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
        stratify: bool = False,
        outcomes: Names = (),
        seed: int = 0,
    ) -> Pair:
        """Load and encode both samples.

        ``for_weights`` imputes those missing values of the numerator that no weighting of the denominator could match.
        ``exact_counts`` allows sampling weights to be used to keep the shares in ``numerator_count`` exact.
        ``margins`` allows the numerator to be a table of margins.
        ``stratify`` encodes a table of cells for post-stratification, if it can serve for that.
        """
        remarks = Remarks()
        outcomes = as_names(outcomes)
        uses = self._uses(outcomes)
        sources = {"the numerator": numerator, "the denominator": denominator}
        given = self._load(sources, uses)
        self._require_rows(given)
        target, source = (without_footnotes(table, remarks) for table in given)
        long_form = self._long_form(target, source, uses)
        if long_form is not None:
            target = self._widened(numerator, target, long_form, uses, remarks)
        self._require_known([target, source], outcomes)

        source = without_totals(source, remarks)
        self = replace(self, categorical=[*as_names(self.categorical), *coded_keys(self, target, source, uses)])
        target, filled = counted_rows(self, target, source, uses, remarks)
        tables = [target, source]
        if filled is not None:  # the values in a margin are categories, so they are read again as text
            if not margins:
                raise InputError(f"{target.source} holds margins, which only `weights` takes. This needs whole rows.")
            self = replace(self, categorical=[*as_names(self.categorical), *filled])
            given = self._load(sources, uses)
            tables = [target if long_form else _same_rows(given[0], target), _same_rows(given[1], source)]

        ids = choose_ids(self, tables, uses, remarks)
        remarks.readings |= uses
        kinds = choose_features(
            self, tables, [*ids, *uses], remarks, for_weights=for_weights, is_margins=filled is not None
        )
        note_missing(self.missing, tables, [*kinds, *uses, *as_names(self.group)], remarks)
        if self.numerator_weight and not self.numerator_count and is_grid(tables[0], kinds):
            remarks.note(f"{target.source} is read as a sample of {len(target):,} rows. {_COUNT_ADVICE}")

        keys = kinds if filled is None else {}  # a margin's blanks are no missing values
        if self.drop_missing:
            answered = {name: kind_of(name, tables[1:]) for name in outcomes}
            tables = [complete_rows(tables[0], keys, remarks), complete_rows(tables[1], kinds | answered, remarks)]
        whole_source = given[1]
        is_complete = _is_kept(whole_source, tables[1])
        self._require_rows(tables)
        counted = tables[0]
        tables, sampling, population = self._sampling(tables, keys, exact_counts, remarks)
        is_usable = _is_kept(whole_source, tables[1])
        self._require_rows(tables)

        found: tuple[Margin, ...] = ()
        apart = None
        if self.numerator_count is None:
            samples, encoding, codes = encode(tables, kinds, for_weights, seed, remarks)
        elif filled is None:
            encoding = learn_keys(tables, kinds, for_weights=for_weights)
            if stratify:
                counts = roles.sampling_weights(counted, self.numerator_count, "count")
                apart = strata_encoding(encoding, counts, tables, sampling, remarks)
            encoding = apart or encoding
            samples, codes = encode_with(encoding, tables, for_weights, seed, remarks)
        else:
            counts = roles.sampling_weights(tables[0], self.numerator_count, "count")
            weighted = counts * sampling.weights.numerator if sampling.weights else counts
            encoding, found, total = read_margins(tables, filled, list(kinds), weighted, remarks)
            samples, codes, sampling = raked_copy(tables[1], encoding, found, sampling)
            population = units_counted(counts, total, target.source, remarks) / len(samples.numerator)
        id_names = [name for key, name in whole_source.names.items() if key in ids]
        return Pair(
            samples=samples,
            sampling=sampling,
            encoding=encoding,
            codes=codes,
            order=tuple(name for name in whole_source.names.values() if name in kinds),
            usable=is_usable,
            weightless=whole_source.keep(is_complete & ~is_usable),
            ids=whole_source.frame[id_names].set_axis(whole_source.index).copy(),
            remarks=remarks,
            outcomes={name: _answers(tables[1], name, remarks) for name in outcomes},
            population=population,
            margins=found,
            is_stratified=apart is not None,
        )

    def is_text(self, name: str) -> bool:
        """Return whether a file's column must be kept as text: an id, a category code or an unused column."""
        return self.may_be_id(name) or among(name, as_names(self.categorical)) or not self.is_wanted(name)

    def may_be_id(self, name: str) -> bool:
        return self.is_named_id(name) or (is_named_like_an_id(name) and not self.is_named_feature(name))

    def is_named_id(self, name: str) -> bool:
        return among(name, [*as_names(self.ids), *as_names(self.group)])

    def is_named_feature(self, name: str) -> bool:
        return among(name, [*as_names(self.columns), *as_names(self.categorical)])

    def is_wanted(self, name: str) -> bool:
        columns = as_names(self.columns)
        is_included = not columns or among(name, columns)
        return is_included and not among(name, as_names(self.exclude))

    def _load(self, sources: Mapping[str, Any], uses: dict[str, str]) -> list[Table]:
        return self.load_all(sources, lambda name: self.is_text(name) and not among(name, uses))

    def _long_form(self, target: Table, source: Table, uses: dict[str, str]) -> LongForm | None:
        if self.numerator_count is None:
            return None
        target.require(self.numerator_count)
        return find_long_form(target, source, uses)

    def _widened(self, data: Any, target: Table, form: LongForm, uses: dict[str, str], remarks: Remarks) -> Table:
        """Turn margins in long form into a column for each variable. Levels are read again, as text."""
        as_text = self.load(data, "the numerator", lambda name: among(name, form))
        for name in target.names.values():
            if not among(name, [*form, *uses]):
                remarks.note(f"Column {name!r} is only in {target.source}, and is set aside.")
        return form.widened(_same_rows(as_text, target), kept=uses)

    def _uses(self, outcomes: list[str]) -> dict[str, str]:
        """Map each column of sampling weights, counts or outcomes to that role."""
        weights = [*as_names(self.numerator_weight), *as_names(self.denominator_weight)]
        uses = {"sampling weight": weights, "count": as_names(self.numerator_count), "outcome": outcomes}
        return {name: use for use, names in uses.items() for name in names}

    def _require_known(self, tables: Sequence[Table], outcomes: list[str]) -> None:
        known = {key: name for table in tables for key, name in table.names.items()}
        for names in (self.columns, self.exclude, self.ids, self.categorical, self.group):
            for name in as_names(names):
                if column_key(name) not in known:
                    raise InputError(f"Neither table has a column {name!r}. They have: {', '.join(known.values())}.")
        for name in outcomes:
            tables[1].require(name)

    def _require_rows(self, tables: Sequence[Table]) -> None:
        target, source = tables
        least = 1 if self.numerator_count else limits.LEAST_ROWS
        if len(target) < least:
            raise InputError(f"{_too_few(target, least)} {_COUNT_ADVICE}")
        if len(source) < limits.LEAST_ROWS:
            raise InputError(_too_few(source, limits.LEAST_ROWS))

    def _sampling(
        self, tables: Sequence[Table], keys: dict[str, Kind], exact_counts: bool, remarks: Remarks
    ) -> tuple[list[Table], Sampling, float]:
        """Repeat each cell of the ``keys`` by its count, and drop rows whose sampling weight is 0.

        Return the tables, their weights and groups, and the number of units that each numerator row stands for.
        """
        target, source = tables
        target_weights = roles.sampling_weights(target, self.numerator_weight)
        source_weights = roles.sampling_weights(source, self.denominator_weight)
        population = 1.0
        if self.numerator_count is not None and keys:
            counts = roles.sampling_weights(target, self.numerator_count, "count")
            order = cell_order(target, keys, counts, target_weights)
            copies, corrections = copies_of(counts[order], exact_counts, target.source)
            target = target.take(order.repeat(copies))
            target_weights = (target_weights[order] * corrections).repeat(copies)
            population = units_counted(counts, counts.sum(), target.source, remarks) / len(target)
        kept = [target.keep(target_weights > 0), source.keep(source_weights > 0)]
        weights = None
        if self.is_weighted or np.ptp(target_weights):
            weights = Sides(target_weights[target_weights > 0], source_weights[source_weights > 0])
        groups = None if self.group is None else roles.groups_of(kept, as_names(self.group))
        return kept, Sampling(weights, groups), population


def _too_few(table: Table, least: int) -> str:
    return f"{table.source} has {len(table)} usable rows, and needs at least {least}."


def _is_kept(whole: Table, part: Table) -> np.ndarray:
    """Mark the rows of ``whole`` that are still in ``part``."""
    return np.isin(whole.frame.index, part.frame.index)


def _same_rows(reloaded: Table, table: Table) -> Table:
    """Cut a reloaded table to the rows that are left of its first reading."""
    return reloaded.keep(_is_kept(reloaded, table))


def _answers(table: Table, name: str, remarks: Remarks) -> Array:
    """Read an outcome, and tell of its missing values and outliers."""
    values, label = read_outcome(table, name)
    if label is not None:
        remarks.readings[name] = f"outcome: the share of {label!r}"
    answered = np.count_nonzero(~np.isnan(values))
    if answered < limits.LEAST_ROWS:
        raise InputError(f"The outcome {name!r} has {answered} values, and at least {limits.LEAST_ROWS} are needed.")
    if answered < len(values):
        missing = f"The outcome {name!r} is missing in {len(values) - answered:,} rows."
        remarks.note(f"{missing} For its mean, the other rows are weighted to the target by a fit of their own.")
    if label is None:
        remarks.warnings += suspicions(name, "number", [table])
    return values
