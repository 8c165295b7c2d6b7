"""A fitted ratio together with the encoding of its columns."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dre_bench.common.samples import column_key
from dre_bench.methods.shared.base import LogRatio
from dre_bench.plugins.sources import portable
from dre_bench.protocol import Array, InputError
from dre_bench.reading.loading import Spelling, as_frame
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.columns import MISSING, Categorical, Cells
from dre_bench.weighting.encoding.features import Encoding

_ROWS_AT_ONCE = 8192
_PLAIN = Spelling()
_log = logging.getLogger(__name__)


class Scored(NamedTuple):
    log_ratio: Array
    cells: list[Cells]
    warnings: list[str]


@dataclass(frozen=True)
class TableModel:
    """A fitted density ratio that takes rows as they appear in a table.

    It is the ``model`` of a result of ``weights``. Call ``ratio`` or ``log_ratio`` on new rows, or pass it to ``apply``
    to get diagnostics too. It can be pickled.
    """

    _encoding: Encoding
    _fitted: LogRatio
    _ceiling: float  # the cap on the log ratio
    _order: tuple[str, ...]  # the feature columns, in the denominator's order
    _ids: tuple[str, ...] = ()
    _weight: str | None = None  # the denominator's column of sampling weights
    _spelling: Spelling = _PLAIN  # how its tables were read
    _target: Array | None = None  # the numerator's mean and variance of each feature
    _gaps: tuple[float, ...] = ()  # each column's share of missing values in the denominator

    @property
    def details(self) -> Mapping[str, Any]:
        """The settings that the method chose for itself. For a cross-fitted model, those of the first fold."""
        return self._fitted.details

    @property
    def _categories(self) -> list[str]:
        return [column.name for column in self._encoding.columns if isinstance(column, Categorical)]

    def ratio(self, x: Any) -> Array:
        """Return the estimated ratio at each row.

        A warning is logged for unseen categories, values far outside the fitted range, and mostly empty columns.

        Parameters
        ----------
        x : str, Path, DataFrame or array
            The columns of a file or a DataFrame are matched by name, and extra ones are ignored. An array must hold
            exactly the feature columns, in the order that the denominator had them.

        Returns
        -------
        ndarray of shape (n_rows,)
            The ratios, as float64. They are never negative, and are capped however far a row lies from the data.
        """
        return np.exp(self.log_ratio(x))

    def log_ratio(self, x: Any) -> Array:
        """Return the logarithm of ``ratio(x)``, which is -inf where the ratio is 0."""
        if not hasattr(x, "columns") and np.ndim(x) > 0:
            frame = as_frame(x, "The query")
            if frame.shape[1] != len(self._order):
                raise InputError(f"The query has {frame.shape[1]} columns, and the model takes {list(self._order)}.")
            x = frame.set_axis(list(self._order), axis=1)
        coded = {column_key(name) for name in self._categories}
        table = self._spelling.load(x, "the query", lambda name: column_key(name) in coded)
        scored = self.score(table)
        for warning in scored.warnings:
            _log.warning("%s", warning)
        return scored.log_ratio

    def __reduce__(self) -> tuple[Any, ...]:
        return portable(self)

    def score(self, table: Table) -> Scored:
        """Return a loaded table's capped log ratios, its parsed columns and any warnings."""
        cells = self._encoding.read(table)
        log_ratio = np.empty(len(table))
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            encoded = self._encoding.encode([found.take(rows) for found in cells])
            log_ratio[rows] = self._fitted.log_ratio(encoded)
        warnings = [*self._unfamiliar_values(table, cells), *self._empty_columns(table, cells)]
        if lowered := np.count_nonzero(log_ratio > self._ceiling + 1e-6):
            warnings.append(f"{lowered:,} ratios were lowered to the model's bound of {np.exp(self._ceiling):.3g}.")
        return Scored(np.minimum(log_ratio, self._ceiling), cells, warnings)

    def _unfamiliar_values(self, table: Table, cells: list[Cells]) -> Iterator[str]:
        columns = self._encoding.columns
        unfamiliar = {column.name: column.unfamiliar(found) for column, found in zip(columns, cells, strict=True)}
        if names := [name for name, rows in unfamiliar.items() if rows.any()]:
            rows = np.logical_or.reduce([unfamiliar[name] for name in names])
            first_row = table.frame.index[rows][0] + 1
            where = f"in {', '.join(map(repr, names[:5]))}; the first is row {first_row}"
            what = "hold a value that is unseen, or far outside those that were fitted"
            yield f"{rows.sum():,} of {len(table):,} rows {what}, {where}. Their ratios are bounded, and are guesses."

    def _empty_columns(self, table: Table, cells: list[Cells]) -> Iterator[str]:
        usual_gaps = self._gaps or [0.0] * len(cells)
        for column, found, usual in zip(self._encoding.columns, cells, usual_gaps, strict=True):
            empty = np.count_nonzero(found.codes == MISSING)
            halfway_to_all = len(table) * (1 + usual) / 2
            if empty > halfway_to_all:
                what = f"Column {column.name!r} is empty in {empty:,} of {len(table):,} rows"
                yield f"{what}, far more than when the model was fitted. Their ratios are guesses."
