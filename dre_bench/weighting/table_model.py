"""A fitted ratio that takes raw rows."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dre_bench.methods.shared.base import LogRatio
from dre_bench.plugins.sources import portable
from dre_bench.protocol import Array, InputError
from dre_bench.reading.loading import Spelling, as_frame
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.features import Encoding

_ROWS_AT_ONCE = 20_000
_PLAIN = Spelling()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableModel:
    """Queries are frames or files, matched by name, or arrays with the denominator's features in its order."""

    _encoding: Encoding
    _fitted: LogRatio
    _ceiling: float  # of the log ratio
    _order: tuple[str, ...]  # the features' columns, as the denominator had them
    _ids: tuple[str, ...] = ()
    _weight: str | None = None  # the denominator's column of sampling weights
    _spelling: Spelling = _PLAIN  # how its tables were read

    @property
    def details(self) -> Mapping[str, Any]:
        """What the method chose for itself; for a cross-fitted model, in the first fold."""
        return self._fitted.details

    def ratio(self, x: Any) -> Array:
        """Return (rows,) float64, never negative, and bounded however far a row lies."""
        return np.exp(self.log_ratio(x))

    def log_ratio(self, x: Any) -> Array:
        """Return (rows,) float64, with -inf where the ratio is 0. Rows unlike any that were fitted are logged."""
        if not hasattr(x, "columns") and np.ndim(x) > 0:
            frame = as_frame(x, "The query")
            if frame.shape[1] != len(self._order):
                raise InputError(f"The query has {frame.shape[1]} columns, and the model takes {list(self._order)}.")
            x = frame.set_axis(list(self._order), axis=1)
        log_ratio, warnings = self.score(self._spelling.load(x, "the query"))
        for warning in warnings:
            _log.warning("%s", warning)
        return log_ratio

    def __reduce__(self) -> tuple[Any, ...]:
        return portable(self)

    def score(self, table: Table) -> tuple[Array, list[str]]:
        """The log ratios of a table's rows, and the warnings that go with them."""
        cells = self._encoding.read(table)
        parts = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(table), _ROWS_AT_ONCE))
        matrices = (self._encoding.encode([found.take(rows) for found in cells]) for rows in parts)
        log_ratio = np.concatenate([np.empty(0), *map(self._fitted.log_ratio, matrices)])
        strange = {
            column.name: column.unfamiliar(found) for column, found in zip(self._encoding.columns, cells, strict=True)
        }
        warnings = []
        if names := [name for name, rows in strange.items() if rows.any()]:
            rows = np.logical_or.reduce([strange[name] for name in names])
            warnings.append(
                f"{rows.sum():,} of {len(table):,} rows hold a value that is unseen, or far outside those that were "
                f"fitted, in {', '.join(map(repr, names[:5]))}; the first is row {table.frame.index[rows][0] + 1}. "
                "Their ratios are bounded, and are guesses."
            )
        return np.minimum(log_ratio, self._ceiling), warnings
