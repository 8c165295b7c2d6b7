"""Figures of training histories, which stay readable when a loss runs off to infinity."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dre_bench.bench.harness.description import RunFigure
from dre_bench.bench.reports.style import label_panels, line_styles, panels, plain_ticks
from dre_bench.bench.results.results import Results
from dre_bench.protocol import Array

_EDGE = 1e38  # where float32 overflows
_MOST_POINTS = 500
_TITLES = {"loss": "Training loss", "mean_ratio": "Mean ratio, denominator"}


def curves(results: Results, view: RunFigure) -> tuple[Figure, str] | None:
    """Draw a panel for each series and each cell that kept its history."""
    contents = []
    for series, cell in product(view.series, results.cells()):
        if histories := [history for history in cell.histories(series) if len(history)]:
            contents.append((series, cell, histories))
    if not contents:
        return None
    styles = line_styles(results.rows, results.floor)
    cells = {cell.key for _, cell, _ in contents}
    figure, all_axes = panels(len(contents), min(len(cells), 3))
    headings = []
    for axes, (_, cell, histories) in zip(all_axes, contents, strict=True):
        overflowed = sum(not np.isfinite(history).all() for history in histories)
        headings.append(f"{results.cell_title(cell)}\n{overflowed} of {len(histories)} not finite")
        _draw(axes, percentiles(histories), styles[cell.row.label]["color"])
    label_panels(all_axes, headings, "Step", [_TITLES.get(series, series) for series, _, _ in contents])
    return figure, "Median, with 45-55% and 2.5-97.5% bands. Overflow is drawn at ±1e38, and NaN holds the last value."


def percentiles(histories: Sequence[Array]) -> Array:
    """Return five percentiles at each step. A trial that ends or turns NaN keeps its last value, so none drops out."""
    table = np.full((len(histories), max(map(len, histories))), np.nan)
    for row, history in zip(table, histories, strict=True):
        row[: len(history)] = np.clip(history, -_EDGE, _EDGE)
    table[:, 0] = np.nan_to_num(table[:, 0], nan=_EDGE)  # with no last value, it counts as overflow
    steps_with_values = np.where(np.isnan(table), 0, np.arange(table.shape[1]))
    latest = np.maximum.accumulate(steps_with_values, axis=1)
    return np.percentile(np.take_along_axis(table, latest, 1), [2.5, 45, 50, 55, 97.5], axis=0)


def _draw(axes: Axes, bands: Array, color: str) -> None:
    steps = np.unique(np.linspace(0, bands.shape[1] - 1, _MOST_POINTS).astype(int))
    lowest, low, median, high, highest = bands[:, steps]
    axes.fill_between(steps + 1, lowest, highest, color=color, alpha=0.18, linewidth=0)
    axes.fill_between(steps + 1, low, high, color=color, alpha=0.45, linewidth=0)
    axes.plot(steps + 1, median, color=color, linewidth=1.1)
    decades = np.log10(np.abs(bands).max() + 1)
    if decades > 2.5:
        axes.update_datalim([(1, 0)])  # or a curve that stays at the edge has no tick in view
        axes.set_yscale("symlog", linthresh=10, linscale=max(1, decades / 8))
        stride = int(np.ceil(decades / 3))
        ticks = [0, *(sign * 10.0**power for sign in (-1, 1) for power in range(stride, 39, stride))]
        limits = axes.get_ylim()
        axes.set_yticks(ticks)
        axes.set_yticks([], minor=True)
        axes.set_ylim(limits)
        plain_ticks(axes.yaxis)
