"""Format the balance tables as text, for the terminal and the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from dre_bench.methods.blend.candidates import PURPOSES
from dre_bench.protocol import encodable

BALANCED = 0.1  # the usual limit on a standardised mean difference
_MOST_PRINTED = 30
_MOST_OF_A_COLUMN = 4
_ASSUMPTION = "This assumes that the outcome relates to the features in the same way in the target as in the source."


class Rows(NamedTuple):
    title: str
    header: list[str]
    cells: list[list[str]]  # the largest difference first


def tables(means: pd.DataFrame, spreads: pd.DataFrame | None = None, shares: pd.DataFrame | None = None) -> list[Rows]:
    title = "Standardised mean difference, numerator - denominator"
    found = [Rows(title, ["column", "before", "after"], _rows(worst_first(means), ["+z.3f", "+z.3f"]))]
    if spreads is not None and len(spreads):
        title = "Kolmogorov-Smirnov (KS) distance, and the denominator's variance over the numerator's"
        header = ["column", "KS before", "KS after", "variance ratio before", "after"]
        ordered = _by_size(spreads, spreads[["ks_before", "ks_after"]].max(axis=1))
        found.append(Rows(title, header, _rows(ordered, [".3f", ".3f", ".2f", ".2f"])))
    if shares is not None and len(shares):
        named = shares.set_axis([f"{column} = {value}" for column, value in shares.index])
        gaps = shares.sub(shares["numerator"], axis=0).abs().max(axis=1)
        found.append(Rows("Shares of values", ["value", *shares.columns], _rows(_by_size(named, gaps), [".1%"] * 3)))
    return found


def as_text(shown: Sequence[Rows], most: int = _MOST_PRINTED) -> str:
    texts = []
    for title, header, cells in shown:
        text = f"{title}:\n{tabulate(cells[:most], header, disable_numparse=True)}"
        if len(cells) > most:
            text += f"\nand {len(cells) - most:,} more"
        texts.append(text)
    return "\n\n".join(texts)


def readings(by_column: Mapping[str, str] | None) -> str:
    names = defaultdict(list)
    for name, reading in (by_column or {}).items():
        names[reading].append(name)
    lines = [f"  {listed(columns)}: {reading}" for reading, columns in names.items()]
    return "\n".join(["Columns were read as:", *lines]) if lines else ""


def choices(details: Sequence[Mapping[str, Any]]) -> list[str]:
    """Say what the method chose for itself: once, or for each fold if they differ."""
    texts = [encodable(_chosen(fit)) for fit in details]
    if len(set(texts)) == 1:
        return [f"The method {texts[0]}."] if texts[0] else []
    return [f"In fold {fold}, the method {text}." for fold, text in enumerate(texts, 1) if text]


def _chosen(details: Mapping[str, Any]) -> str:
    if not details:
        return ""
    if details.keys() <= {"constant", *PURPOSES}:  # the shares of `auto`
        parts = [f"{share:.2f} × {name} (for {PURPOSES[name]})" for name, share in details.items() if name in PURPOSES]
        if not parts:
            return "tried several estimators of the ratio, and on held-out rows none did better than equal weights"
        return f"tried several estimators of the log ratio, and held-out rows favoured {' + '.join(parts)}"
    settings = [
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in details.items()
    ]
    return f"chose these settings for itself: {', '.join(settings)}"


def worst_first(means: pd.DataFrame) -> pd.DataFrame:
    """Sort the features: first those that are still unbalanced, and then the rest by their larger difference."""
    sizes = means.abs()
    ahead_of_all = sizes["after"] + sizes.max().max()
    return _by_size(means, sizes.max(axis=1).where(sizes["after"] <= BALANCED, ahead_of_all))


def _by_size(frame: pd.DataFrame, sizes: "pd.Series[float]") -> pd.DataFrame:
    """Sort rows by size, the largest first. A column's rows after its first four go to the end, so that others show."""
    ordered = frame.iloc[np.argsort(-sizes.to_numpy(), kind="stable")]
    columns = np.array([str(name).partition(" = ")[0] for name in ordered.index])
    is_surplus = ordered.groupby(columns).cumcount().to_numpy() >= _MOST_OF_A_COLUMN
    return ordered.iloc[np.argsort(is_surplus, kind="stable")]


def outcomes(frame: pd.DataFrame | None) -> list[str]:
    """Return a line for each outcome, with enough decimals to show the interval's width, and then their assumption."""
    if frame is None or frame.empty:
        return []
    lines = []
    for name, *values in frame.itertuples():
        form = _format_for(width=values[-1] - values[-2])
        unweighted, estimate, low, high = (format(value, form) for value in values)
        lines.append(f"Weighted mean of {name}: {estimate} (95% interval {low} to {high}; unweighted {unweighted})")
    return [*lines, _ASSUMPTION]


def _format_for(width: float) -> str:
    if not 1e-9 < width < np.inf:
        return ".6g"
    decimals = max(0, 1 - int(np.floor(np.log10(width))))
    return f"z,.{decimals}f"


def _rows(frame: pd.DataFrame, formats: list[str]) -> list[list[str]]:
    return [[str(name), *map(format, values, formats)] for name, *values in frame.itertuples()]


def listed(names: list[str]) -> str:
    text = ", ".join(names[:_MOST_PRINTED])
    return f"{text} and {len(names) - _MOST_PRINTED:,} more" if len(names) > _MOST_PRINTED else text
