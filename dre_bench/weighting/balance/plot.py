"""The figure that goes with importance weights."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dre_bench.common.drawing import render, styled
from dre_bench.protocol import Array
from dre_bench.weighting.balance.balance_text import BALANCED, worst_first

_MOST_COLUMNS = 30


def balance_plot(balance: pd.DataFrame, ratios: Array) -> bytes:
    """Return a PNG of the largest mean differences, before and after weighting, and a histogram of the ratios."""
    shown = worst_first(balance)[:_MOST_COLUMNS][::-1]
    with styled():
        figure = Figure(figsize=(8.5, max(3, 1.4 + 0.22 * len(shown))), layout="constrained")
        columns = figure.add_subplot(1, 2, 1)
        spread = figure.add_subplot(1, 2, 2)
        rows = np.arange(len(shown))
        columns.axvspan(-BALANCED, BALANCED, color="#EEEEEE", label=f"within {BALANCED}")
        columns.axvline(0, color="#777777", linewidth=0.8)
        columns.plot(shown["before"], rows, "o", color="#D55E00", fillstyle="none", label="before")
        columns.plot(shown["after"], rows, "s", color="#0072B2", markersize=4, label="after weighting")
        columns.set_yticks(rows, [str(name)[:30] for name in shown.index])
        columns.set(xlabel="Standardised mean difference\n(numerator - denominator)", ylim=(-0.7, len(shown) - 0.3))
        columns.locator_params(axis="x", nbins=4)
        columns.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
        powers = np.log2(ratios.clip(1e-4 * ratios.max()))  # negligible ratios join the first bar
        spread.hist(powers, 41, range=(min(powers.min(), -1), max(powers.max(), 1)), color="#0072B2")
        spread.locator_params(axis="x", nbins=5, integer=True)
        spread.xaxis.set_major_formatter(lambda power, _: f"{2**power:.{2 if power < 0 else 6}g}")
        spread.set(xlabel="Ratio, on a log scale", ylabel="Rows")
        return render(figure, "png")
