"""Classes that older pickles of ``weights`` name. An old model still reads columns as it did when fitted."""

import unicodedata
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dre_bench.protocol import Array
from dre_bench.reading.dates import WHICH_CENTURY
from dre_bench.reading.numerals import NA_TEXTS, distinct_cells, numeral
from dre_bench.reading.table import Scale, Table
from dre_bench.weighting import weights
from dre_bench.weighting.encoding.columns import MISSING, Categorical, Cells

_KNOWN, _BELOW, _ABOVE = 1, 2, 3
_STATES = ("known", "missing", "far below", "far above")


@dataclass(frozen=True)
class Number:
    """A numeric column. A value more than ``reach`` outside the fitted range is treated as a kind of missing value."""

    name: str
    scale: Scale
    low: float
    high: float
    reach: float
    median: float
    single: bool
    marked: tuple[int, ...]  # the `_STATES` that have an indicator

    @property
    def features(self) -> list[str]:
        return [self.name, *(f"{self.name} {_STATES[state]}" for state in self.marked)]

    def read(self, table: Table) -> Cells:
        faults = table.parse(self.name, self.scale).faults
        for cell in [cell for cell, why in faults.items() if why == WHICH_CENTURY]:
            del faults[cell]
        values = table.numbers(self.name, self.scale)
        slack = self.reach or 1e-6 * abs(self.low)
        states = [np.isnan(values), values < self.low - slack, values > self.high + slack]
        codes = np.select(states, [MISSING, _BELOW, _ABOVE], _KNOWN)
        values = np.where(codes == _KNOWN, values, np.nan)
        return Cells(codes, values.astype(np.float32) if self.single else values)

    def encode(self, cells: Cells) -> Array:
        assert cells.values is not None
        filled = np.where(cells.codes == _KNOWN, cells.values.astype(np.float64), self.median)
        return np.column_stack([filled, *(cells.codes == (MISSING if state == 1 else state) for state in self.marked)])

    def unfamiliar(self, cells: Cells) -> np.ndarray:
        assert cells.values is not None
        is_far = np.abs(cells.values - (self.low + self.high) / 2) > self.high - self.low + 1e-6 * abs(self.low)
        return np.asarray(is_far | ~np.isin(cells.codes, (MISSING, _KNOWN, *self.marked)))


class Category(Categorical):
    """A categorical column, which may have been pickled with scikit-learn's OneHotEncoder.

    Labels that are equal as numbers are one label, and ``NA`` is a missing value.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (encoder := state.pop("encoder", None)) is not None:
            rare = encoder.infrequent_categories_[0]
            rare = set() if rare is None else set(rare.tolist())
            state["common"] = tuple(code for code in encoder.categories_[0].tolist() if code not in rare)
            state["rare"] = len(rare)
        vars(self).update(state)

    def read(self, table: Table) -> Cells:
        codes, cells = distinct_cells(table[self.name])
        mark = table.marks.given or table.marks.seen or "."
        labels = pd.Index([*(_label(cell, mark) for cell in cells), ""], dtype=object)
        return Cells(pd.Index(self.labels).get_indexer(labels)[codes])


def _label(cell: Any, mark: str) -> str:
    if isinstance(cell, str) and len(cell) < 16 and (found := numeral(cell)) and not found.unit:
        cell = found.values.get(mark, cell)
    if isinstance(cell, Real) and not isinstance(cell, bool):
        number = float(cell)
        return str(int(cell)) if number.is_integer() else f"{number:.7g}"  # type: ignore[call-overload]
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())
    return "" if text in NA_TEXTS else text


class Weights(weights.Weights):
    def __setstate__(self, state: dict[str, Any]) -> None:
        absent_in_first = dict.fromkeys(("model", "distributions", "shares", "readings")) | {
            "notes": (),
            "cap_cost": "",
        }
        vars(self).update(absent_in_first | state)
