"""``apply``: weight new rows with a fitted model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key
from dre_bench.protocol import Array
from dre_bench.reading.footnotes import without_footnotes
from dre_bench.reading.labels import key_of
from dre_bench.reading.limits import within_memory
from dre_bench.reading.loading import Spelling, SpellingOptions
from dre_bench.reading.table import Remarks, Table
from dre_bench.reading.totals import without_totals
from dre_bench.weighting.balance import balance_text, diagnostics
from dre_bench.weighting.encoding import roles
from dre_bench.weighting.encoding.columns import Cells
from dre_bench.weighting.encoding.description import note_missing
from dre_bench.weighting.encoding.reader import Reader, with_reading_options
from dre_bench.weighting.encoding.roles import Names
from dre_bench.weighting.fitting import blamed_on
from dre_bench.weighting.outputs import require_writable, weights_table, write_all
from dre_bench.weighting.saved_model import load_model
from dre_bench.weighting.table_model import TableModel


@dataclass(frozen=True)
class Applied:
    """The result of ``apply``. Print it for a report.

    Attributes
    ----------
    table : DataFrame
        One row for each row given: ``row`` (from 1), any id columns, and ``weight``. With sampling weights there is
        also ``ratio``, and ``weight`` is the sampling weight times the ratio.
    warnings : list of str
        Reasons to distrust the weights, such as categories that the model never saw.
    model : TableModel
        The model that was applied.
    balance : DataFrame or None
        For each feature, the standardised mean difference from the original numerator, ``before`` and ``after``
        weighting. None if the sampling weights do not add up to over 0, or if the model does not hold the numerator's
        means, as one from release 0.2 or from ``DensityRatio`` does not.
    """

    table: pd.DataFrame
    warnings: list[str]
    model: TableModel
    balance: pd.DataFrame | None = None

    @property
    def effective_sample_size(self) -> float:
        """Kish's effective sample size of the weights: (Σw)² / Σw²."""
        weights = self.table["weight"].dropna().to_numpy()
        if not weights.any():
            return 0.0
        relative = weights / np.abs(weights).max()
        return float(relative.sum() ** 2 / np.square(relative).sum())

    def __str__(self) -> str:
        weights = self.table["weight"].dropna()
        summary = f"Weighted {len(weights):,} rows. Mean weight {weights.mean():.3g}, largest {weights.max():.3g}."
        summary += f"\nEffective sample size: {self.effective_sample_size:,.0f}"
        parts = [summary]
        if self.balance is not None:
            parts.append(balance_text.as_text(balance_text.tables(self.balance)))
        parts += [f"Warning: {warning}" for warning in self.warnings]
        return "\n\n".join(parts)


@with_reading_options(Spelling)
@within_memory()
def apply(
    model: TableModel | str | Path,
    denominator: Any,
    *,
    out: str | Path | None = None,
    denominator_weight: str | None = None,
    ids: Names = (),
    **spelling: Unpack[SpellingOptions],
) -> Applied:
    """Weight new rows with a model that ``weights`` fitted.

    The rows are read with the options that the model's own tables were read with. An option under "Other Parameters"
    replaces the model's, except that ``missing`` adds to it.

    Parameters
    ----------
    model : TableModel, str or Path
        The ``model`` of a result of ``weights``, or a file written by ``weights(save=...)``. Loading a file runs code,
        as loading any pickle does, so open only files that you trust.
    denominator : str, Path, DataFrame or array
        The rows to be weighted. They must have the model's feature columns, under the same names.
    out : str or Path, optional
        Write the table of weights to this .csv, .tsv or .parquet file.
    denominator_weight : str, optional
        The column of sampling weights. By default it is the one that the model was fitted with, if the rows have it.
        They are only multiplied by the ratio, so they may be negative, as the weights of simulated events can be.
    ids : str or sequence of str, optional
        Columns to copy to the result, besides the model's own id columns.

    Returns
    -------
    Applied
        ``table["weight"]`` has a weight for each row. There are also ``warnings``, ``effective_sample_size``,
        ``balance`` against the original numerator, and the ``model``.
    """
    denominator_weight = roles.one_name(denominator_weight, "--denominator-weight")
    out = None if out is None else Path(out)
    require_writable(out, [], [model, denominator])
    model = model if isinstance(model, TableModel) else load_model(Path(model))
    reader = _reader_for(model, ids, Spelling(**spelling))
    remarks = Remarks()
    given = reader.load(denominator, "the denominator", reader.is_text)
    table = _data_rows(given, model, remarks)
    note_missing(Spelling(**spelling).missing, [table], model._order, remarks)
    for name in roles.as_names(ids):
        table.require(name)
    weight = denominator_weight or model._weight
    if denominator_weight is None and weight is not None and weight not in table:
        remarks.note(f"{table.source} has no column {weight!r} of sampling weights, so its weights are the ratios.")
        weight = None
    model._encoding.read(table)  # raise the table's errors here, so that they are not blamed on the model
    with blamed_on("The model"):
        log_ratio, cells, warnings = model.score(table)
        if np.isnan(log_ratio).any():
            raise ValueError("Its ratio is NaN on some rows.")

    def in_place(values: Any) -> Any:
        return pd.Series(values, table.frame.index).reindex(given.frame.index).to_numpy()

    id_names = [name for name in given.names.values() if reader.may_be_id(name)]
    carried = given.frame[id_names].set_axis(given.index)
    ratio = np.exp(log_ratio)
    base = roles.signed_weights(table, weight)
    result = Applied(
        table=weights_table(carried, in_place(ratio), None if weight is None else in_place(base)),
        warnings=[*remarks.warnings, *warnings],
        model=model,
        balance=_balance(model, cells, base, ratio),
    )
    write_all(result.table, out, beside={})
    return result


def _reader_for(model: TableModel, ids: Names, spelling: Spelling) -> Reader:
    """Return a reader with the model's options. Those in ``spelling`` replace them, but ``missing`` adds to them."""
    options = model._spelling.given() | spelling.given()
    options["missing"] = (*model._spelling.missing, *options.get("missing", ()))
    all_ids = [*model._ids, *roles.as_names(ids)]
    return Reader(columns=model._order, ids=all_ids, categorical=model._categories, **options)


def _data_rows(given: Table, model: TableModel, remarks: Remarks) -> Table:
    """Set aside footnotes and totals. A label that the model knows marks no total."""
    known = {}
    for column in model._encoding.columns:
        labels = getattr(column, "labels", ())
        known[column_key(column.name)] = set(map(key_of, labels))
    table = without_footnotes(given, remarks)
    return without_totals(table, remarks, None, lambda name: known.get(column_key(name), ()))


def _balance(model: TableModel, cells: list[Cells], base: Array, ratio: Array) -> pd.DataFrame | None:
    if model._target is None or not base.sum() > 0:
        return None
    columns = model._encoding.columns

    def moments(weights: Array) -> Array:
        blocks = (column.encode(found) for column, found in zip(columns, cells, strict=True))
        codes = (found.codes for found in cells)
        with np.errstate(divide="ignore", invalid="ignore"):  # signed weights may cancel
            means, variances = diagnostics.moments_by_feature(columns, blocks, codes, weights)
        return np.array([means, variances.clip(min=0)])

    before = moments(base)
    after = moments(base * ratio)
    return diagnostics.differences(model._encoding.features, model._target, before, after)
