"""Parse dates and times into days since 1970."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from dre_bench.reading.numerals import Numbers, distinct_cells, is_word

_TIME = r"([ T,]+\d{1,2}:\d\d.{0,24})?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{{4}}){_TIME}")
_UNMISTAKABLE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?([-/.]\d\d?)?|\d\d?[-. ]*{_MONTH}[-, ]*(\d\d|\d{{4}})"
    rf"|{_MONTH}[- ]*(\d\d?, ?|\d\d? )?\d{{4}}){_TIME}",
    re.IGNORECASE,
)
_VERSION = re.compile(r"(?!\d\d\.\d\d\.\d\d$)\d{1,3}\.\d+\.\d{1,3}")
_FULL_YEAR = re.compile(r"[^:]*\d{4}")
_YEARS_AHEAD = 10  # a two-digit year further in the future than this is ambiguous
WHICH_CENTURY = "may be of this century or the last. Write the column's years with four digits."


def read_dates(column: "pd.Series[Any]", day_first: bool | None) -> Numbers:
    """Parse a column as dates.

    Dates such as 13/02/2024 show whether the day or the month comes first, and the majority decides. ``day_first``
    applies only if no date shows it. Ambiguous and inconsistent cells are listed in the result's ``faults``.
    """
    if column.dtype.kind == "M":
        return Numbers(_days(pd.to_datetime(column, utc=True)), words=np.zeros(len(column), bool), faults={})
    codes, cells = distinct_cells(column)
    texts = [cell.isoformat() if isinstance(cell, datetime.date) else str(cell).strip() for cell in cells]
    matches = {}
    for code, text in enumerate(texts):
        if match := _YEAR_LAST.fullmatch(text):
            matches[code] = match
    day_first, doubts = _choose_order(matches, day_first)

    values = np.full(len(cells) + 1, np.nan)  # the last entry is for empty cells
    unmistakable = [code for code, text in enumerate(texts) if _UNMISTAKABLE.fullmatch(text)]
    values[list(matches)] = _parse([texts[code] for code in matches], day_first=bool(day_first))
    values[unmistakable] = _parse([texts[code] for code in unmistakable], day_first=False)

    horizon = 365.25 * (datetime.date.today().year + _YEARS_AHEAD - 1970)
    ahead = [code for code in np.flatnonzero(values > horizon) if not _FULL_YEAR.match(texts[code])]
    faults = {cells[code]: WHICH_CENTURY for code in ahead}
    faults |= {cells[code]: why for code, why in doubts.items()}

    is_filled = [is_word(text) or text[-1:].isdigit() for text in texts]
    words = np.isnan(values) & np.array([*is_filled, False])
    return Numbers(values[codes], words[codes], faults)


def _choose_order(matches: dict[int, re.Match[str]], day_first: bool | None) -> tuple[bool | None, dict[int, str]]:
    """Decide whether the day comes first. Also return the dates that are in doubt, with the reasons."""
    orders = {code: _is_day_first(match) for code, match in matches.items()}
    evidence = [order for order in orders.values() if order is not None]
    if evidence:
        day_first = 2 * sum(evidence) >= len(evidence)
    elif day_first is None and any(match[2] == "." for match in matches.values()):
        day_first = True  # as in every country that writes dates with points

    if day_first is None:
        doubted = [code for code, match in matches.items() if int(match[1]) != int(match[3])]
        why = "may start with the day or the month. Give --day-first or --month-first."
    else:
        doubted = [code for code, order in orders.items() if order not in (None, day_first)]
        why = "has day and month the other way round. Mend it."
    return day_first, dict.fromkeys(doubted, why)


def _parse(texts: list[str], *, day_first: bool) -> Any:
    written = pd.Series(texts, dtype=object)
    return _days(pd.to_datetime(written, format="mixed", dayfirst=day_first, utc=True, errors="coerce"))


def is_date(text: str) -> bool:
    """Return whether the text has the form of a date, with or without a time."""
    return bool(_YEAR_LAST.fullmatch(text) or _UNMISTAKABLE.fullmatch(text))


def are_versions(column: "pd.Series[Any]") -> bool:
    """Return whether over a tenth of the distinct cells are version numbers, such as 2.1.10.

    A date with points is not taken for one, because it has a four-digit year or two digits in every part.
    """
    if column.dtype.kind != "O":
        return False
    _, cells = distinct_cells(column)
    versions = [cell for cell in cells if _VERSION.fullmatch(str(cell).strip())]
    return 10 * len(versions) > len(cells)


def as_date(days: float) -> str:
    if abs(days) < 100_000:
        date = pd.Timestamp(0) + datetime.timedelta(days=days)
        return f"{date:%Y-%m-%d}"
    return f"day {days:.0f}"


def _is_day_first(match: re.Match[str]) -> bool | None:
    """Return whether the day comes first, or None if the date can be read both ways."""
    first, second = int(match[1]), int(match[3])
    if max(first, second) <= 12:
        return None
    return second <= 12


def _days(times: "pd.Series[Any]") -> Any:
    since = times.dt.as_unit("us") - pd.Timestamp("1970-01-01", tz="UTC").as_unit("us")
    return (since / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
