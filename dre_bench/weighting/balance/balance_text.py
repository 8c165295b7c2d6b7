"""Format the balance tables as text, for the terminal and the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from dre_bench.protocol import encodable

BALANCED = 0.1  # the usual limit on a standardised mean difference
_MOST_PRINTED, _MOST_OF_A_COLUMN = 30, 4
_ASSUMPTION = "This assumes that the outcome relates to the features in the same way in the target as in the source."


class Rows(NamedTuple):
    title: str
    header: list[str]
    cells: list[list[str]]  # the largest difference first


def judgement(differences: "pd.Series[float]", warnings: int) -> str:
    """Say whether the means balance, from each column's largest standardised difference."""
    over = [f"{name!r} ({x:.2f})" for name, x in differences.sort_values(ascending=False).items() if x > BALANCED]
    read = f" Read the warning{'s' * (warnings > 1)} below." * bool(warnings)
    if not over:
        return f"Balanced: no column's mean differs by over {BALANCED} standard deviations.{read}"
    return f"Not balanced: the mean differs by over {BALANCED} standard deviations in {_listed(over)}.{read}"


def tables(means: pd.DataFrame, spreads: pd.DataFrame | None = None, shares: pd.DataFrame | None = None) -> list[Rows]:
    title, header = "Standardised mean difference, numerator - denominator", ["column", "before", "after"]
    found = [Rows(title, header, _rows(worst_first(means), ["+z.3f"] * 2))]
    if spreads is not None and len(spreads):
        title = "Kolmogorov-Smirnov (KS) distance, and the denominator's variance over the numerator's"
        header = ["column", "KS before", "KS after", "variance ratio before", "after"]
        ordered = _by_size(spreads, spreads.iloc[:, :2].max(axis=1))
        found.append(Rows(title, header, _rows(ordered, [".3f"] * 2 + [".2f"] * 2)))
    if shares is not None and len(shares):
        named = shares.set_axis([f"{column} = {value}" for column, value in shares.index])
        ordered = _by_size(named, shares.sub(shares["numerator"], axis=0).abs().max(axis=1))
        found.append(Rows("Shares of values", ["value", *shares.columns], _rows(ordered, [".1%"] * 3)))
    return found


def as_text(shown: Sequence[Rows], most: int = _MOST_PRINTED) -> str:
    texts = [f"{title}:\n{tabulate(cells[:most], header, disable_numparse=True)}" for title, header, cells in shown]
    rests = [f"\nand {len(table.cells) - most:,} more" * (len(table.cells) > most) for table in shown]
    return "\n\n".join(map(str.__add__, texts, rests))


def readings(by_column: Mapping[str, str] | None) -> str:
    names = defaultdict(list)
    for name, reading in (by_column or {}).items():
        names[reading].append(name)
    lines = [f"  {_listed(x)}: {reading}" for reading, x in names.items()]
    return "\n".join(["Columns were read as:", *lines]) if lines else ""


def choices(details: Sequence[Mapping[str, Any]]) -> list[str]:
    shown = [[f"{key} {x:.3g}" if isinstance(x, float) else f"{key} {x}" for key, x in fit.items()] for fit in details]
    words = [encodable(", ".join(fit)) for fit in shown]
    if len(set(words)) == 1:
        return [f"The method chose {words[0]}"] if words[0] else []
    return [f"Fold {fold} chose {chosen}" for fold, chosen in enumerate(words, 1) if chosen]


def worst_first(means: pd.DataFrame) -> pd.DataFrame:
    """Sort the features: first those that are still unbalanced, and then the rest by their larger difference."""
    sizes = means.abs()
    return _by_size(means, sizes.max(axis=1).where(sizes["after"] <= BALANCED, sizes["after"] + sizes.max().max()))


def _by_size(frame: pd.DataFrame, sizes: "pd.Series[float]") -> pd.DataFrame:
    """Sort rows by size, the largest first. A column's rows after its first four go to the end, so that others show."""
    ordered = frame.iloc[np.argsort(-sizes.to_numpy(), kind="stable")]
    turns = ordered.groupby(np.array([str(name).partition(" = ")[0] for name in ordered.index])).cumcount()
    return ordered.iloc[np.argsort(turns.to_numpy() >= _MOST_OF_A_COLUMN, kind="stable")]


def outcomes(frame: pd.DataFrame | None) -> list[str]:
    """Return a line for each outcome, with enough decimals to show the interval's width, and then their assumption."""
    lines = []
    for name, *values in () if frame is None else frame.itertuples():
        width = values[-1] - values[-2]
        form = f"z,.{max(0, 1 - int(np.floor(np.log10(width))))}f" if 1e-9 < width < np.inf else ".6g"
        unweighted, estimate, low, high = (format(value, form) for value in values)
        lines.append(f"Weighted mean of {name}: {estimate} (95% interval {low} to {high}; unweighted {unweighted})")
    return lines + [_ASSUMPTION] * bool(lines)


def _rows(frame: pd.DataFrame, formats: list[str]) -> list[list[str]]:
    return [[str(name), *map(format, values, formats)] for name, *values in frame.itertuples()]


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_PRINTED]) + f" and {len(names) - _MOST_PRINTED:,} more" * (len(names) > _MOST_PRINTED)
