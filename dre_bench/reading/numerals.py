"""Parse numbers as people write them: 2,139.3, 2.139,3, 2 139,3, 71%, $3047.00 and (12.50)."""

import re
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dre_bench.protocol import Array

DASHES = ("-", "–", "—")
NA_TEXTS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "#na", "nan", "<na>", "nat", "null", *DASHES, ".", "..", "?"})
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
    """Evidence on the decimal mark, for a column whose own cells are ambiguous, as ``1,234`` is."""

    given: str | None = None  # by the user
    seen: str | None = None  # in the file's other columns
    doubts_points: bool = False  # the separator is a semicolon, so a point may separate thousands


class Numeral(NamedTuple):
    values: dict[str, float]  # decimal mark -> value, for each mark that the text can be read with
    unit: str
    digits: str

    @property
    def mark(self) -> str | None:
        """The decimal mark, or None if the text can be read with either."""
        return next(iter(self.values)) if len(self.values) == 1 else None

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


class Numbers(NamedTuple):
    """A column parsed as numbers or dates."""

    values: Array  # NaN for missing values and words
    words: np.ndarray  # marks the cells that are neither numbers nor missing
    faults: dict[Any, str]  # an ambiguous or inconsistent cell -> the reason, for an error message


def numeral(text: str) -> Numeral | None:
    """Parse one cell under both decimal marks. Return None if it is not a number under either."""
    if len(text) >= _LONGEST:
        return None
    match = _NUMERAL.fullmatch(text.strip().lower().translate(_PLAIN))
    if match is None:
        return None
    digits = match["digits"]
    unit = match["before"] or match["after"] or ""
    exponent = match["exponent"] or ""
    is_negative = match["open"] or "-" in (match["sign"], match["late_sign"], match["last_sign"])
    sign = "-" if is_negative else ""
    values = {}
    for mark, pattern in _DIGITS.items():
        if fit := pattern.fullmatch(digits):
            ungrouped = digits.replace(fit["group"] or " ", "")
            plain = sign + ungrouped.replace(mark, ".") + exponent
            values[mark] = float(Decimal(plain) / 100 if unit == "%" else plain)
    return Numeral(values, unit, digits) if values else None


def decimals(value: float) -> int:
    """Return the number of digits after the decimal mark, up to 12."""
    _, _, fraction = np.format_float_positional(value, precision=12).partition(".")
    return len(fraction.rstrip("0"))


def is_word(text: str) -> bool:
    """Return whether the text is neither a number, a truth value nor a missing value."""
    key = text.strip().lower()
    return key not in NA_TEXTS and key not in _WORDS and numeral(text) is None


def marks_shown(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that these cells use unambiguously."""
    return {found.mark for found in map(numeral, cells) if found and found.mark}


def read_numbers(column: "pd.Series[Any]", marks: Marks) -> Numbers:
    """Parse a column as numbers, with one decimal mark for all of its cells."""
    if column.dtype.kind in "biuf":
        # Plain floats are not copied, since a table may fill much of the memory.
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f" and column.dtype.itemsize >= 4
        values = column.to_numpy() if is_plain else column.to_numpy(np.float64, na_value=np.nan)
        return Numbers(values, words=np.broadcast_to(np.False_, len(column)), faults={})
    codes, cells = distinct_cells(column)
    numerals = {}
    for cell in cells:
        found = numeral(cell) if isinstance(cell, str) else None
        if found:
            numerals[cell] = found
    mark, faults = _choose_mark(numerals, marks)
    faults |= _unit_faults(numerals)
    values = np.full(len(cells) + 1, np.nan)  # the last is for empty cells
    words = np.zeros(len(cells) + 1, bool)
    for code, cell in enumerate(cells):
        if cell in numerals:
            readings = numerals[cell].values
            values[code] = readings.get(mark, next(iter(readings.values())))
        elif isinstance(cell, Real | Decimal | np.bool_):
            values[code] = float(cell)
        else:
            key = str(cell).strip().lower()
            values[code] = _WORDS.get(key, np.nan)
            words[code] = key not in _WORDS and key not in NA_TEXTS
    return Numbers(values[codes], words[codes], faults)


def distinct_cells(column: "pd.Series[Any]") -> tuple[np.ndarray, list[Any]]:
    """Return each row's position among the distinct cells (-1 if it is empty), and those cells."""
    try:
        codes, cells = pd.factorize(column)
    except TypeError:  # cells that are lists or mappings
        codes, cells = pd.factorize(column.map(str, na_action="ignore"))
    return codes, cells.tolist()


def _choose_mark(numerals: dict[str, Numeral], marks: Marks) -> tuple[str, dict[Any, str]]:
    """Choose the column's decimal mark. Also return the cells whose mark is in doubt, with the reasons."""
    shown = [found.mark for found in numerals.values() if found.mark]
    mark = max(".,", key=shown.count) if shown else marks.given or marks.seen
    ambiguous_cells = [cell for cell, found in numerals.items() if found.is_ambiguous]
    faults: dict[Any, str] = {}
    if mark is None:
        mark = "."
        beside_whole = any(found.digits.isdigit() for found in numerals.values())
        doubted = [cell for cell in ambiguous_cells if "," in cell or marks.doubts_points or beside_whole]
        why = "may hold a decimal mark or a thousands separator. Name the decimal mark with --decimal."
        faults = dict.fromkeys(doubted, why)
    elif shown:
        other, name = (",", "points") if mark == "." else (".", "commas")
        faults = {cell: f"stands amid decimal {name}. Mend it." for cell, x in numerals.items() if x.mark == other}
        # Among 0,25 and 3,7, a lone 1.500 could be a typo for 1,500 or could mean 1500.
        groups_digits = any(other in found.digits for found in numerals.values() if found.mark == mark)
        if not marks.given and not groups_digits:
            why = f"stands amid decimal {name}. Mend it. Or give --decimal if it holds a thousands separator."
            faults |= {cell: why for cell in ambiguous_cells if other in cell}
    return mark, faults


def _unit_faults(numerals: dict[str, Numeral]) -> dict[Any, str]:
    """Return the cells whose unit clashes with the column's usual one, with the reasons."""
    faults = {}
    units = [found.unit for found in numerals.values()]
    usual = max(dict.fromkeys(units), key=units.count, default="")
    for cell, found in numerals.items():
        # A bare number among dollar amounts is dollars. Among percentages, 70% could be written 0.7 or 70.
        is_clash = (found.unit and usual) or "%" in (found.unit, usual)
        if found.unit != usual and is_clash and any(found.values.values()):
            faults[cell] = f"is in another unit than the rest of the column ({usual or 'none'}). Mend it."
    return faults
