"""Numbers as people write them: 2,139.3, 2.139,3, 2 139,3, 71%, $3047.00 and (12.50)."""

import re
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dre_bench.protocol import Array

DASHES = ("-", "–", "—")
GAPS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "#na", "nan", "<na>", "nat", "null", *DASHES, ".", "..", "?"})
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf, "none": np.nan}
_UNIT = r"[$€£¥₹%]|(?:us|r|c|a)\$|usd|eur|gbp|chf|kr\.?"
_NUMERAL = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_UNIT})? ?(?(sign)|(?P<late_sign>[-+])?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.,])?)(?P<exponent>e[-+]?\d{{1,3}})? ?(?P<after>{_UNIT})?"
    r"(?(open)\)|(?(sign)|(?P<last_sign>-)?))"
)
_PLAIN = str.maketrans({"−": "-", "．": ".", "，": ",", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?P<group>[{other}' ])(\d{{2,3}}(?P=group))*\d{{3}})(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_LONGEST = 60


class Marks(NamedTuple):
    """What settles the decimal mark where a column leaves it open, as ``1,234`` does."""

    given: str | None = None  # by the user
    seen: str | None = None  # in the file's other columns
    doubts_points: bool = False  # the file's separator is one that goes with decimal commas


class Numeral(NamedTuple):
    values: dict[str, float]  # under each decimal mark that fits
    unit: str
    digits: str

    @property
    def mark(self) -> str | None:
        """The decimal mark, if only one fits."""
        return next(iter(self.values)) if len(self.values) == 1 else None

    @property
    def is_open(self) -> bool:
        return len(set(self.values.values())) > 1


class Numbers(NamedTuple):
    values: Array  # NaN at gaps and at words
    words: np.ndarray  # which cells are neither numbers nor gaps
    faults: dict[Any, str]  # a cell that is a number in doubt -> why


def numeral(text: str) -> Numeral | None:
    match = _NUMERAL.fullmatch(text.strip().lower().translate(_PLAIN)) if len(text) < _LONGEST else None
    if match is None:
        return None
    digits, unit = match["digits"], match["before"] or match["after"] or ""
    sign = "-" if match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"]) else ""
    values = {}
    for mark, pattern in _DIGITS.items():
        if fit := pattern.fullmatch(digits):
            plain = sign + digits.replace(fit["group"] or " ", "").replace(mark, ".") + (match["exponent"] or "")
            values[mark] = float(Decimal(plain) / 100 if unit == "%" else plain)
    return Numeral(values, unit, digits) if values else None


def decimals(value: float) -> int:
    """How many digits it is written with after the mark."""
    return len(np.format_float_positional(value, 12).partition(".")[2].rstrip("0"))


def is_word(text: str) -> bool:
    key = text.strip().lower()
    return key not in GAPS and key not in _WORDS and numeral(text) is None


def marks_shown(cells: Iterable[str]) -> set[str]:
    return {found.mark for found in map(numeral, cells) if found and found.mark}


def read_numbers(column: "pd.Series[Any]", marks: Marks) -> Numbers:
    if column.dtype.kind in "biuf":
        # Plain floats are not copied, since a table may fill much of the memory.
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f" and column.dtype.itemsize >= 4
        values = column.to_numpy() if is_plain else column.to_numpy(np.float64, na_value=np.nan)
        return Numbers(values, np.broadcast_to(False, len(column)), {})
    codes, cells = distinct_cells(column)
    numerals = {cell: found for cell in cells if isinstance(cell, str) and (found := numeral(cell))}
    mark, faults = _settle(numerals, marks)
    values, words = np.full(len(cells) + 1, np.nan), np.zeros(len(cells) + 1, bool)  # the last is for gaps
    for code, cell in enumerate(cells):
        if cell in numerals:
            readings = numerals[cell].values
            values[code] = readings.get(mark, next(iter(readings.values())))
        elif isinstance(cell, Real | Decimal | np.bool_):
            values[code] = float(cell)
        elif (key := str(cell).strip().lower()) not in GAPS:
            values[code], words[code] = _WORDS.get(key, np.nan), key not in _WORDS
    return Numbers(values[codes], words[codes], faults)


def distinct_cells(column: "pd.Series[Any]") -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the distinct ones, or -1 where it is empty."""
    try:
        codes, cells = pd.factorize(column)
    except TypeError:  # cells that are lists or mappings
        codes, cells = pd.factorize(column.map(str, na_action="ignore"))
    return codes, cells.tolist()


def _settle(numerals: dict[str, Numeral], marks: Marks) -> tuple[str, dict[Any, str]]:
    """The column's decimal mark, and the cells that stay in doubt."""
    shown = [found.mark for found in numerals.values() if found.mark]
    mark = max(".,", key=shown.count) if shown else marks.given or marks.seen
    open_cells = [cell for cell, found in numerals.items() if found.is_open]
    faults: dict[Any, str] = {}
    if mark is None:
        mark = "."
        beside_whole = any(found.digits.isdigit() for found in numerals.values())
        doubted = [cell for cell in open_cells if "," in cell or marks.doubts_points or beside_whole]
        why = "may hold a decimal mark or a thousands separator. Name the decimal mark with --decimal."
        faults = dict.fromkeys(doubted, why)
    elif shown:
        other, name = (",", "points") if mark == "." else (".", "commas")
        faults = {cell: f"stands amid decimal {name}. Mend it." for cell, x in numerals.items() if x.mark == other}
        # A lone 1.500 amid 0,25 and 3,7 is as likely a slip as a thousand.
        if not marks.given and not any(other in x.digits for x in numerals.values() if x.mark == mark):
            why = f"stands amid decimal {name}. Mend it, or give --decimal if it holds a thousands separator."
            faults |= {cell: why for cell in open_cells if other in cell}
    units = [found.unit for found in numerals.values()]
    usual = max(dict.fromkeys(units), key=units.count, default="")
    for cell, found in numerals.items():
        # A bare number amid dollars is dollars. Amid percentages it may be either 0.7 or 70.
        is_clash = (found.unit and usual) or "%" in (found.unit, usual)
        if found.unit != usual and is_clash and any(found.values.values()):
            faults[cell] = f"is in another unit than the rest of the column ({usual or 'none'}). Mend it."
    return mark, faults
