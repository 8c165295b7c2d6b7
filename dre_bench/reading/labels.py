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
        return str(np.float32(number) if abs(number) < 1e30 and float(np.float32(number)) == number else number)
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
    apart = {value for table in tables for value, n in Counter(map(_value_of, {*map(key_of, table)})).items() if n > 1}
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for table in tables:
        for spelling, count in table.items():
            key = key_of(spelling)
            groups[key if _value_of(key) in apart else _value_of(key)][spelling] += count
    return {groups[key].most_common(1)[0][0]: list(groups[key]) for key in sorted(groups)}


def positions(labels: Sequence[str], spellings: Iterable[str]) -> np.ndarray:
    """Return each spelling's position in ``labels``, or -1 if it is not there."""
    by_key = {key_of(label): position for position, label in enumerate(labels)}
    by_value = {_value_of(key): position for key, position in by_key.items()}
    keys = map(key_of, spellings)
    return np.array([by_key[key] if key in by_key else by_value.get(_value_of(key), -1) for key in keys], np.intp)


def _value_of(key: str) -> str:
    """Give one form to spellings of the same value: true, 1.0 and 1,0 all become 1."""
    if match := _DECIMAL.fullmatch(key):
        return match[1] if match[2] == "0" else f"{match[1]}.{match[2]}"
    return _TRUTHS.get(key, key)
