"""The balance tables, as rows of text for the terminal and the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

_MOST_PRINTED = 30


class Rows(NamedTuple):
    title: str
    header: list[str]
    cells: list[list[str]]  # the largest difference first


def tables(means: pd.DataFrame, spreads: pd.DataFrame | None, shares: pd.DataFrame | None) -> list[Rows]:
    found = [
        Rows(
            "Standardised mean difference, numerator - denominator",
            ["column", "before", "after"],
            _rows(means, means.abs().max(axis=1), ["+.3f"] * 2),
        )
    ]
    if spreads is not None and len(spreads):
        title = "Kolmogorov-Smirnov (KS) distance, and the denominator's variance over the numerator's"
        header = ["column", "KS before", "KS after", "variance ratio before", "after"]
        found.append(Rows(title, header, _rows(spreads, spreads.iloc[:, :2].max(axis=1), [".3f"] * 2 + [".2f"] * 2)))
    if shares is not None and len(shares):
        gaps = shares.sub(shares["numerator"], axis=0).abs().max(axis=1)
        named = shares.set_axis([f"{column} = {value}" for column, value in shares.index])
        found.append(
            Rows("Shares of values", ["value", "numerator", "before", "after"], _rows(named, gaps, [".1%"] * 3))
        )
    return found


def as_text(means: pd.DataFrame, spreads: pd.DataFrame | None, shares: pd.DataFrame | None) -> str:
    return "\n\n".join(
        f"{title}:\n{tabulate(cells[:_MOST_PRINTED], header, disable_numparse=True)}{_more(len(cells))}"
        for title, header, cells in tables(means, spreads, shares)
    )


def readings(by_column: Mapping[str, str] | None) -> str:
    names = defaultdict(list)
    for name, reading in (by_column or {}).items():
        names[reading].append(name)
    lines = [f"  {', '.join(x[:_MOST_PRINTED])}{_more(len(x), ' ')}: {reading}" for reading, x in names.items()]
    return "\n".join(["Columns were read as:", *lines]) if lines else ""


def choices(details: Sequence[Mapping[str, Any]]) -> list[str]:
    words = [
        ", ".join(f"{key} {x:.3g}" if isinstance(x, float) else f"{key} {x}" for key, x in chosen.items())
        for chosen in details
    ]
    if len(set(words)) == 1:
        return [f"The method chose {words[0]}"] if words[0] else []
    return [f"Fold {fold} chose {chosen}" for fold, chosen in enumerate(words, 1) if chosen]


def _rows(frame: pd.DataFrame, sizes: "pd.Series[float]", formats: list[str]) -> list[list[str]]:
    ordered = frame.iloc[np.argsort(-sizes.to_numpy(), kind="stable")]
    return [[str(name), *map(format, values, formats)] for name, *values in ordered.itertuples()]


def _more(count: int, lead: str = "\n") -> str:
    return f"{lead}and {count - _MOST_PRINTED:,} more" if count > _MOST_PRINTED else ""
