"""The figure that goes with importance weights."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dre_bench.common.drawing import render, styled
from dre_bench.protocol import Array

_MOST_COLUMNS = 30


def balance_plot(balance: pd.DataFrame, weights: Array) -> bytes:
    """A PNG of the most imbalanced columns, before and after, and of the weights themselves."""
    shown = balance.iloc[np.argsort(balance.abs().max(axis=1).fillna(0).to_numpy(), kind="stable")[-_MOST_COLUMNS:]]
    with styled():
        figure = Figure(figsize=(8.5, max(3, 1.4 + 0.22 * len(shown))), layout="constrained")
        columns, spread = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
        rows = np.arange(len(shown))
        columns.axvspan(-0.1, 0.1, color="#EEEEEE")
        columns.axvline(0, color="#777777", linewidth=0.8)
        columns.plot(shown["before"], rows, "o", color="#D55E00", fillstyle="none", label="before")
        columns.plot(shown["after"], rows, "s", color="#0072B2", markersize=4, label="after weighting")
        columns.set_yticks(rows, [str(name)[:30] for name in shown.index])
        columns.set(xlabel="Standardised mean difference (numerator - denominator)", ylim=(-0.7, len(shown) - 0.3))
        columns.locator_params(axis="x", nbins=5)
        columns.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        logs = np.log10(weights[weights > 0])
        spread.hist(logs, bins=40, range=(min(logs.min(), -0.1), max(logs.max(), 0.1)), color="#0072B2")
        spread.set(xlabel=f"log10 of the ratio ({int((weights == 0).sum())} zeros not shown)", ylabel="Rows")
        return render(figure, "png")
