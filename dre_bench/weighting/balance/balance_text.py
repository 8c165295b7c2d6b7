"""Format the balance tables as text, for the terminal and the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

_MOST_PRINTED, _MOST_OF_A_COLUMN = 30, 4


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
        differences = shares.sub(shares["numerator"], axis=0).abs().max(axis=1)
        named = shares.set_axis([f"{column} = {value}" for column, value in shares.index])
        found.append(
            Rows("Shares of values", ["value", "numerator", "before", "after"], _rows(named, differences, [".1%"] * 3))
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


def by_size(frame: pd.DataFrame, sizes: "pd.Series[float]") -> pd.DataFrame:
    """Sort rows by size, the largest first. A column's rows after its first four go to the end, so that others show."""
    ordered = frame.iloc[np.argsort(-sizes.to_numpy(), kind="stable")]
    turns = ordered.groupby(np.array([str(name).partition(" = ")[0] for name in ordered.index])).cumcount()
    return ordered.iloc[np.argsort(turns.to_numpy() >= _MOST_OF_A_COLUMN, kind="stable")]


def outcomes(frame: pd.DataFrame | None) -> list[str]:
    """Return a line for each outcome, with enough decimals to show the interval's width to two digits."""
    lines = []
    for name, *values in () if frame is None else frame.itertuples():
        width = values[-1] - values[-2]
        form = f",.{max(0, 1 - int(np.floor(np.log10(width))))}f" if 1e-9 < width < np.inf else ".6g"
        unweighted, estimate, low, high = (format(value, form) for value in values)
        lines.append(f"Weighted mean of {name}: {estimate} (95% interval {low} to {high}; unweighted {unweighted})")
    return lines


def _rows(frame: pd.DataFrame, sizes: "pd.Series[float]", formats: list[str]) -> list[list[str]]:
    return [[str(name), *map(format, values, formats)] for name, *values in by_size(frame, sizes).itertuples()]


def _more(count: int, lead: str = "\n") -> str:
    return f"{lead}and {count - _MOST_PRINTED:,} more" if count > _MOST_PRINTED else ""
