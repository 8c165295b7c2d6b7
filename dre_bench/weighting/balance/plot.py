"""The figure that goes with importance weights."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from dre_bench.common.drawing import render, styled
from dre_bench.protocol import Array
from dre_bench.weighting.balance.balance_text import BALANCED, worst_first

_MOST_COLUMNS = 30


def balance_plot(balance: pd.DataFrame, weights: Array) -> bytes:
    """Return a PNG of the largest mean differences, before and after weighting, and a histogram of the ratios."""
    shown = worst_first(balance)[:_MOST_COLUMNS][::-1]
    with styled():
        figure = Figure(figsize=(8.5, max(3, 1.4 + 0.22 * len(shown))), layout="constrained")
        columns, spread = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
        rows = np.arange(len(shown))
        columns.axvspan(-BALANCED, BALANCED, color="#EEEEEE", label=f"within {BALANCED}")
        columns.axvline(0, color="#777777", linewidth=0.8)
        columns.plot(shown["before"], rows, "o", color="#D55E00", fillstyle="none", label="before")
        columns.plot(shown["after"], rows, "s", color="#0072B2", markersize=4, label="after weighting")
        columns.set_yticks(rows, [str(name)[:30] for name in shown.index])
        columns.set(xlabel="Standardised mean difference\n(numerator - denominator)", ylim=(-0.7, len(shown) - 0.3))
        columns.locator_params(axis="x", nbins=4)
        columns.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
        _histogram(spread, weights)
        return render(figure, "png")


def _histogram(axes: Axes, ratios: Array) -> None:
    """Draw a histogram of the ratios, on a log scale if their range is wide. Negligible ones join the first bar."""
    low, high = min(max(ratios.min(), 1e-4 * ratios.max()), 0.8), max(ratios.max(), 1.2)
    is_wide = high > 20 * low
    axes.hist(ratios.clip(low), (np.geomspace if is_wide else np.linspace)(low, high, 42).tolist(), color="#0072B2")
    if is_wide:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 3), numticks=7))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.locator_params(axis="x", nbins=5)
    smaller = np.count_nonzero(ratios < low)
    axes.set(xlabel="Ratio" + f"\n(the first bar holds {smaller:,} that are smaller)" * bool(smaller), ylabel="Rows")
