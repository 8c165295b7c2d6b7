"""Match category labels by their text, ignoring letter case and spacing."""

import datetime
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

_TRUTHS = {"true": "1", "false": "0"}
_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")


def spelling_of(cell: Any) -> str:
    """Return a cell's value as a text file would write it."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        number = float(cell)
        if isinstance(cell, Integral) or (number.is_integer() and abs(number) < 1e16):
            return str(int(cell))  # type: ignore[call-overload]
        is_single = abs(number) < 1e30 and float(np.float32(number)) == number
        return str(np.float32(number) if is_single else number)
    text = " ".join(str(cell).split())
    return text.removesuffix(" 00:00:00") if isinstance(cell, datetime.datetime) else text


def key_of(spelling: str) -> str:
    """Normalise a spelling's letter case and Unicode form, for comparison."""
    return unicodedata.normalize("NFKC", spelling).casefold()


def join_labels(tables: Sequence[Mapping[str, int]]) -> dict[str, list[str]]:
    """Group the spellings that mean the same label.

    Each of ``tables`` maps a spelling to its count. The result maps each label's most common spelling to all of its
    spellings. True, 1 and 1.0 are one label, since programs differ in which they write, unless a single table holds two
    of them.
    """
    apart: set[str] = set()  # the values that one table spells in two ways
    for table in tables:
        keys = set(map(key_of, table))
        values = Counter(map(_value_of, keys))
        apart |= {value for value, count in values.items() if count > 1}
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for table in tables:
        for spelling, count in table.items():
            key = key_of(spelling)
            value = _value_of(key)
            group = key if value in apart else value
            groups[group][spelling] += count
    joined = {}
    for group in sorted(groups):
        spellings = groups[group]
        commonest, _ = spellings.most_common(1)[0]
        joined[commonest] = list(spellings)
    return joined


def positions(labels: Sequence[str], spellings: Iterable[str]) -> np.ndarray:
    """Return each spelling's position in ``labels``, or -1 if it is not there."""
    by_key = {key_of(label): position for position, label in enumerate(labels)}
    by_value = {_value_of(key): position for key, position in by_key.items()}
    keys = map(key_of, spellings)
    found = [by_key[key] if key in by_key else by_value.get(_value_of(key), -1) for key in keys]
    return np.array(found, np.intp)


def _value_of(key: str) -> str:
    """Give one form to spellings of the same value: true, 1.0 and 1,0 all become 1."""
    if match := _DECIMAL.fullmatch(key):
        whole, fraction = match.groups()
        return whole if fraction == "0" else f"{whole}.{fraction}"
    return _TRUTHS.get(key, key)
