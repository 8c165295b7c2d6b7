"""Parse durations and clock times into days: 0 days 00:41:00, 1h 30m, PT41M, 08:30 and 8:30 PM.

``pandas.to_timedelta`` is not used, because it reads "1,5 h" as 15 hours and refuses "08:30".
"""

import datetime
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from dre_bench.reading.numerals import Marks, Numbers, distinct_cells, read_numbers

DAY = 86_400  # seconds
# How a column is written. "short" is two numbers around a colon, which may be hours and minutes or minutes and seconds.
Notation = Literal["number", "time", "short"]

_UNIT_NAMES = {
    7 * DAY: "wk wks week weeks woche wochen semaine semaines semana semanas",
    DAY: "d day days tag tage tagen jour jours día días dia dias giorno giorni dag dagen",
    3600: "h hr hrs hour hours std stunde stunden heure heures hora horas ora ore uur",
    60: "m mn min mins minute minutes minuten minuto minutos minuti minuut",
    1: "s sec secs second seconds sek sekunde sekunden seconde secondes seconden seg segundo segundos secondi",
    1e-3: "ms msec millisecond milliseconds",
    1e-6: "us µs μs microsecond microseconds",
    1e-9: "ns nanosecond nanoseconds",
}
_SECONDS = {name: seconds for seconds, names in _UNIT_NAMES.items() for name in names.split()}
_AMOUNT = r"\d+(?:\.\d+|,\d\d?)?"  # the comma of 1,500 could be either mark
_PART = re.compile(rf"({_AMOUNT}) ?([^\W\d_]+)\.?")
_PARTS = re.compile(rf"-?(?:{_PART.pattern},? ?(?:(?:and|und|et|y) )?)+")
_ISO = re.compile(
    rf"-?p(?=.*\d)(?:({_AMOUNT})w)?(?:({_AMOUNT})d)?(?:t(?:({_AMOUNT})h)?(?:({_AMOUNT})m)?(?:({_AMOUNT})s)?)?"
)
_CLOCK = re.compile(
    r"(?P<sign>[-+])?(?:(?P<days>\d+)(?: ?(?P<day_unit>[^\W\d_]+),? \+?|\.(?=\d\d:\d\d:)))?"
    r"(?P<hours>\d+)(?P<colon>:| ?h ?)(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?|(?P<word>uhr|h|hrs|z|utc)|(?P<zone>[-+]\d\d(?::?\d\d)?))?"
)
_WHOLE_HOUR = re.compile(r"^(\d\d?)(?= ?(?:[ap]\.? ?m\.?|uhr)$)")
_LONE_LETTER = re.compile(rf"-?{_AMOUNT} ?[dhms]")
_LONGEST = 80
_FEW = 12  # distinct cells


class Time(NamedTuple):
    seconds: float
    # "short" is 08:30, "long" is 08:30:00, and "letter" is 5m or 20s, which may be metres or a decade.
    form: Literal["short", "long", "letter", "other"]


class _Times(NamedTuple):
    days: dict[Any, float]  # by cell
    notation: Notation
    faults: dict[Any, str]


def time_of(cell: Any) -> Time | None:
    """Parse one cell as a duration or a time of day. Return None if it is neither."""
    if isinstance(cell, datetime.timedelta):
        return Time(cell.total_seconds(), "other")
    if isinstance(cell, datetime.time):
        cell = cell.isoformat()
    if not isinstance(cell, str) or len(cell) > _LONGEST:
        return None
    written = " ".join(cell.replace("−", "-").split())
    text = written.lower()
    if not text[:1].isdigit() and not text.startswith(("-", "+", "p")):
        return None
    if match := _CLOCK.fullmatch(_WHOLE_HOUR.sub(r"\1:00", text)):
        return _clock_time(match)
    if match := _ISO.fullmatch(text):
        if "t" not in text and not written.endswith("D"):
            return None
        units = ("wk", "d", "h", "m", "s")
        parts = [(amount, unit) for amount, unit in zip(match.groups(), units, strict=True) if amount]
    elif _PARTS.fullmatch(text):
        parts = _PART.findall(text)
    else:
        return None
    is_letter = bool(_LONE_LETTER.fullmatch(text))
    if any(unit not in _SECONDS for _, unit in parts) or (is_letter and text != written):  # 3D and 5M are no times
        return None
    seconds = sum(float(amount.replace(",", ".")) * _SECONDS[unit] for amount, unit in parts)
    return Time(-seconds if text.startswith("-") else seconds, "letter" if is_letter else "other")


def _clock_time(match: re.Match[str]) -> Time | None:
    if match["day_unit"] and _SECONDS.get(match["day_unit"]) != DAY:
        return None
    hours = int(match["hours"])
    if match["half"]:
        if hours > 12:
            return None
        hours = hours % 12 + (12 if match["half"] == "p" else 0)
    minutes = 60 * hours + int(match["minutes"])
    fraction = float((match["fraction"] or "0").replace(",", "."))
    if match["fraction"] and not match["seconds"]:  # only seconds have decimals, as in 41:30.5
        seconds = minutes + fraction
    else:
        seconds = 60 * minutes + int(match["seconds"] or 0) + fraction
    if match["zone"]:
        if not match["seconds"]:  # 08:00-09:00 is a range
            return None
        seconds = (seconds - _offset(match["zone"])) % DAY

    sign = -1 if match["sign"] == "-" else 1
    days = DAY * int(match["days"] or 0)
    if match["day_unit"]:  # pandas and Python write -1 days +23:00:00 for minus one hour
        return Time(sign * days + seconds, "other")
    seconds = sign * (days + seconds)
    if match["seconds"]:
        return Time(seconds, "long")
    shows_unit = match["fraction"] or match["half"] or match["word"] or match["colon"] != ":"
    return Time(seconds, "other" if shows_unit else "short")


def _offset(zone: str) -> int:
    """Return the seconds by which a zone such as +01:00 is ahead of UTC."""
    digits = zone[1:].replace(":", "")
    seconds = 3600 * int(digits[:2]) + 60 * int(digits[2:] or 0)
    return -seconds if zone.startswith("-") else seconds


def read_numbers_or_times(column: "pd.Series[Any]", marks: Marks) -> tuple[Numbers, Notation]:
    """Parse a column as numbers, or as days if it mostly holds times. A stray time among numbers is a word."""
    if column.dtype.kind == "m":
        days = column.dt.total_seconds() / DAY
        return read_numbers(days, marks), "time"
    numbers = read_numbers(column, marks)
    if not numbers.words.any():
        return numbers, "number"
    codes, cells = distinct_cells(column)
    times = _read_times([cells[code] for code in np.unique(codes[numbers.words])])
    unitless = [cells[code] for code in np.unique(codes[np.abs(numbers.values) > 0])]
    if len(times.days) < max(len(unitless), 1):
        return numbers, "number"

    days = np.array([times.days.get(cell, np.nan) for cell in cells])
    values = np.where(numbers.words, days[codes], numbers.values)
    faults = dict.fromkeys(unitless, "has no unit, and stands among times. Write it as they are written.")
    return Numbers(values, numbers.words & np.isnan(values), faults | times.faults), times.notation


def _read_times(cells: Sequence[Any]) -> _Times:
    """Parse those of a column's distinct cells that are times, reading each in the light of the others."""
    parsed = {cell: time_of(cell) for cell in cells}
    times = {cell: time for cell, time in parsed.items() if time is not None}
    forms = {time.form for time in times.values()}
    if not times or (forms == {"letter"} and _are_names_or_metres(list(times))):
        return _Times({}, "number", {})

    days = {cell: time.seconds / DAY for cell, time in times.items()}
    short = [cell for cell, time in times.items() if time.form == "short"]
    long = [time.seconds for time in times.values() if time.form == "long"]
    faults = {}
    if short and long:
        largest = max(abs(times[cell].seconds) for cell in short) / 3600
        is_padded = all(len(str(cell).strip().partition(":")[0]) == 2 for cell in times)
        if 24 < largest < 60 and min(long) >= 3600:  # a stopwatch leaves out the hours until there are any
            days |= {cell: times[cell].seconds / 60 / DAY for cell in short}
        elif largest > 24 or not is_padded:
            why = "may be hours and minutes, or minutes and seconds. Write it like the column's others, as 0:41:30."
            faults = dict.fromkeys(short, why)
    return _Times(days, "short" if forms == {"short"} else "time", faults)


def _are_names_or_metres(cells: list[str]) -> bool:
    """Return whether cells such as 5m and 20s show too little to be taken for durations."""
    letters = {cell.strip()[-1] for cell in cells}
    return letters == {"m"} or (len(cells) <= _FEW and letters == {"s"} and all("0s" in cell for cell in cells))


def as_time(days: float) -> str:
    """Write a number of days as hours, minutes and seconds."""
    if abs(days) * DAY < 60:
        return f"{days * DAY:.3g} s"
    if abs(days) >= 10:
        return f"{days:.4g} days"
    minutes, seconds = divmod(round(abs(days) * DAY), 60)
    hours, minutes = divmod(minutes, 60)
    sign = "-" if days < 0 else ""
    return f"{sign}{hours}:{minutes:02}:{seconds:02}"
