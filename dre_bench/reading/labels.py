"""A category is its text. Only letter case and spacing do not count."""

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
    """A cell as a text file would hold it."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        number = float(cell)
        if isinstance(cell, Integral) or (number.is_integer() and abs(number) < 1e16):
            return str(int(cell))  # type: ignore[call-overload]
        return str(np.float32(number) if abs(number) < 1e30 and float(np.float32(number)) == number else number)
    text = " ".join(str(cell).split())
    return text.removesuffix(" 00:00:00") if isinstance(cell, datetime.datetime) else text


def key_of(spelling: str) -> str:
    return unicodedata.normalize("NFKC", spelling).casefold()


def join_labels(tables: Sequence[Mapping[str, int]]) -> dict[str, list[str]]:
    """From each table's counts of its spellings: every label, as it is most often spelled, with all its spellings.

    What one program writes as True, another writes as 1 or 1.0. Those are one label, unless a table holds two of them.
    """
    apart = {value for table in tables for value, n in Counter(map(_value_of, {*map(key_of, table)})).items() if n > 1}
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for table in tables:
        for spelling, count in table.items():
            key = key_of(spelling)
            groups[key if _value_of(key) in apart else _value_of(key)][spelling] += count
    return {groups[key].most_common(1)[0][0]: list(groups[key]) for key in sorted(groups)}


def positions(labels: Sequence[str], spellings: Iterable[str]) -> np.ndarray:
    """Where each spelling stands among the labels, or -1."""
    by_key = {key_of(label): position for position, label in enumerate(labels)}
    by_value = {_value_of(key): position for key, position in by_key.items()}
    keys = map(key_of, spellings)
    return np.array([by_key[key] if key in by_key else by_value.get(_value_of(key), -1) for key in keys], np.intp)


def _value_of(key: str) -> str:
    if match := _DECIMAL.fullmatch(key):
        return match[1] if match[2] == "0" else f"{match[1]}.{match[2]}"
    return _TRUTHS.get(key, key)
