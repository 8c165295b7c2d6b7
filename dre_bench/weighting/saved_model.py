"""Saving a model, and weighting new rows with it."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dre_bench.common.errors import describe
from dre_bench.protocol import InputError
from dre_bench.weighting.encoding import roles
from dre_bench.weighting.encoding.description import Remarks
from dre_bench.weighting.encoding.pair import Reader
from dre_bench.weighting.encoding.roles import Names
from dre_bench.weighting.encoding.rows import without_summaries
from dre_bench.weighting.fitting import blamed_on
from dre_bench.weighting.outputs import require_writable, weights_table, write_all
from dre_bench.weighting.table_model import TableModel

FORMAT = 1
_MAGIC = b"dre_bench model, format "


@dataclass(frozen=True)
class Applied:
    table: pd.DataFrame  # as that of `weights`
    warnings: list[str]
    model: TableModel

    def __str__(self) -> str:
        weights = self.table["weight"].dropna()
        summary = f"Weighted {len(weights):,} rows. Mean weight {weights.mean():.3g}, largest {weights.max():.3g}."
        return "\n".join([summary, *(f"\nWarning: {warning}" for warning in self.warnings)])


def apply(
    model: TableModel | str | Path,
    denominator: Any,
    *,
    out: str | Path | None = None,
    denominator_weight: str | None = None,
    ids: Names = (),
    encoding: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    day_first: bool | None = None,
) -> Applied:
    """Weight new rows by the ``model`` of a result of ``weights``, or by the file that it saved.

    Loading a file runs code, as loading any pickle does: open only those that you trust.
    """
    out = None if out is None else Path(out)
    require_writable(out, [], [model, denominator])
    model = model if isinstance(model, TableModel) else load_model(Path(model))
    reader = Reader(
        columns=model._order,
        ids=[*model._ids, *roles.as_names(ids)],
        encoding=encoding,
        decimal=decimal,
        separator=separator,
        day_first=day_first,
    )
    remarks = Remarks()
    given = reader.table(denominator, "the denominator")
    table = without_summaries(given, remarks)
    for name in roles.as_names(ids):
        table.require(name)
    weight = denominator_weight or model._weight
    if denominator_weight is None and weight is not None and weight not in table:
        remarks.note(f"{table.source} has no column {weight!r} of sampling weights, so its weights are the ratios.")
        weight = None
    model._encoding.read(table)  # a fault of the table is not the method's
    with blamed_on("The model"):
        log_ratio, warnings = model.score(table)
        if np.isnan(log_ratio).any():
            raise ValueError("Its ratio is NaN on some rows.")

    def in_place(values: Any) -> Any:
        return pd.Series(values, table.frame.index).reindex(given.frame.index).to_numpy()

    carried = given.frame[[name for name in given.names.values() if reader.is_id(name)]].set_axis(given.index)
    base = None if weight is None else in_place(roles.sampling_weights(table, weight))
    result = Applied(weights_table(carried, in_place(np.exp(log_ratio)), base), warnings, model)
    write_all(result.table, out, {})
    return result


def dump_model(model: TableModel) -> bytes:
    try:
        return b"%s%d\n%s" % (_MAGIC, FORMAT, pickle.dumps(model, protocol=5))
    except (Exception, SystemExit) as error:
        raise InputError(f"The model cannot be saved, as its method does not pickle. {describe(error)}") from error


def load_model(path: Path) -> TableModel:
    try:
        with path.open("rb") as stream:
            heading = stream.readline(100)
            if not heading.startswith(_MAGIC):
                raise InputError(f"{path} is not a model that `weights --save` wrote.")
            if int(heading.removeprefix(_MAGIC)) > FORMAT:
                raise InputError(f"{path} was saved by a later release of dre_bench. Upgrade to open it.")
            model: TableModel = pickle.load(stream)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or describe(error)}.") from error
    return model
