"""Figures of estimated log ratios beside the true ones, on a few test rows of the first trial."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from dre_bench.bench.reports.named_points import shortened
from dre_bench.bench.reports.style import PAGE, add_legend, label_panels, line_styles, panels
from dre_bench.bench.results.results import CellTrials, Results
from dre_bench.protocol import FLOOR, TRUTH, Array

_PANELS = 9
_MOST_PANELS = 36  # more than 9 only to give every dataset one
# In the figure of the ratio itself:
_MOST_ROWS = 5
_MOST_DATASETS = 8
_SIDES = {"numerator rows": ("#0072B2", "o"), "denominator rows": ("#D55E00", "x")}
_BACKDROP = "the best other row"
_DOTS: Any = {"markersize": 1.5, "alpha": 0.6, "markeredgewidth": 0.5, "rasterized": True}


class _Estimate(NamedTuple):
    cell: CellTrials
    log_ratios: Array


class _Known(NamedTuple):
    """What is known of one dataset. Arrays are (sides, rows), and ``points`` also has columns."""

    label: str
    truth: Array
    points: Array | None
    estimates: list[_Estimate]  # with the user's own rows first


def against_truth(results: Results) -> tuple[Figure, str] | None:
    """Draw estimated against true log ratios. Every dataset gets a panel before any gets a second."""
    known = list(_known(results))
    places = sorted((row, column) for column, task in enumerate(known) for row in range(len(task.estimates)))
    room = min(max(_PANELS, len(known)), _MOST_PANELS)
    by_task = sorted((column, row) for row, column in places[:room])
    shown = [(known[column], known[column].estimates[row]) for column, row in by_task]
    if not shown:
        return None
    figure, all_axes = panels(len(shown), 3 if len(shown) <= _PANELS else 4, [*_SIDES, _BACKDROP])
    marks: dict[str, Any] = {}
    for axes, (task, estimate) in zip(all_axes, shown, strict=True):
        marks |= _draw_panel(axes, task, estimate)
    titles = {estimate.cell.row.title for _, estimate in shown}
    headings = [task.label if len(titles) == 1 else results.cell_title(estimate.cell) for task, estimate in shown]
    label_panels(all_axes, headings, "True log ratio", ["Estimated"] * len(shown))
    add_legend(figure, marks)
    whose = f"Estimates of {min(titles)}" if len(titles) == 1 else "Estimates"
    caption = f"{whose} on test rows of the first trial. A value far off the scale is drawn at its edge."
    if len(shown) < len(places):
        caption += f" These are {len(shown)} of {len(places)} cells: report --rows chooses others."
    return figure, caption


def _draw_panel(axes: Axes, task: _Known, estimate: _Estimate) -> dict[str, Any]:
    """Draw one estimate, behind it the best other if it is the user's, and return the marks for the legend."""
    truth = task.truth
    exact = _on_scale(truth, truth)
    marks = {}
    others = [_on_scale(other.log_ratios, truth) for other in task.estimates if other is not estimate]
    if others and estimate.cell.row.is_own:
        best = min(others, key=lambda other: np.abs(other - exact).mean())
        (marks[_BACKDROP],) = axes.plot(truth.ravel(), best.ravel(), "o", color="#bbbbbb", **_DOTS)
    estimated = _on_scale(estimate.log_ratios, truth)
    for (title, (color, marker)), x, y in zip(_SIDES.items(), truth, estimated, strict=True):
        (marks[title],) = axes.plot(x, y, marker, color=color, **_DOTS)
    axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
    axes.update_datalim([(x, x) for x in exact.ravel()])
    axes.locator_params(nbins=3)
    axes.tick_params(labelsize=6.5)
    return marks


def ratio_in_few_columns(results: Results) -> tuple[Figure, str] | None:
    """Draw the log ratio itself on the datasets of one or two columns: the truth, and the first few rows."""
    known = [(task, task.points) for task in _known(results) if task.points is not None][:_MOST_DATASETS]
    if not known:
        return None
    figure = Figure(figsize=(PAGE, 1.55 * len(known)), layout="constrained")
    strips = figure.subfigures(len(known), squeeze=False).flat
    styles = line_styles(results.rows)
    for strip, (task, points) in zip(strips, known, strict=True):
        strip.suptitle(task.label, fontsize=8, x=0.01, ha="left")
        columns = points.reshape(-1, points.shape[-1]).T
        exact = _on_scale(task.truth, task.truth).ravel()
        curves = [
            (shortened(cell.row.title), _on_scale(log_ratios, task.truth).ravel(), styles[cell.row.label])
            for cell, log_ratios in task.estimates[:_MOST_ROWS]
        ]
        if len(columns) == 1:
            _draw_curves(strip.add_subplot(), columns[0], exact, curves)
        else:
            _draw_maps(strip, columns, exact, [(title, values) for title, values, _ in curves])
    return figure, (
        f"The log ratio on test rows of the first trial, for the truth and up to {_MOST_ROWS} rows: report --rows "
        "chooses them. A value far off the scale is drawn at its edge."
    )


def _draw_maps(strip: SubFigure, columns: Array, exact: Array, estimates: list[tuple[str, Array]]) -> None:
    all_axes = strip.subplots(1, len(estimates) + 1, sharex=True, sharey=True)
    low, high = np.quantile(exact, [0.02, 0.98])
    for axes, (title, colors) in zip(all_axes, [("true ratio", exact), *estimates], strict=True):
        dots = axes.scatter(*columns, c=colors, s=3, linewidths=0, vmin=low, vmax=high, rasterized=True)
        axes.set_title(title, fontsize=6)
        axes.tick_params(labelsize=6)
    strip.colorbar(dots, ax=all_axes, label="log ratio", pad=0.01)


def _draw_curves(axes: Axes, x: Array, exact: Array, curves: list[tuple[str, Array, dict[str, Any]]]) -> None:
    order = np.argsort(x)
    lines = axes.plot(x[order], exact[order], color="#bbbbbb", linewidth=3)
    for _, y, style in curves:
        lines += axes.plot(x[order], y[order], color=style["color"], linestyle=style["linestyle"], linewidth=1)
    axes.set_ylabel("log ratio")
    axes.legend(lines, ["true ratio", *(title for title, _, _ in curves)], loc="center left", bbox_to_anchor=(1, 0.5))


def _known(results: Results) -> Iterator[_Known]:
    """Yield the datasets with a true ratio. Only a computed cell holds that, but shipped ones have estimates."""
    by_column: dict[int, list[CellTrials]] = {}
    for cell in sorted(results.cells(), key=lambda cell: not cell.row.is_own):
        by_column.setdefault(cell.column, []).append(cell)
    for column, cells in sorted(by_column.items()):
        noted = next((arrays for arrays in map(CellTrials.few_truths, cells) if "truth" in arrays), None)
        if noted is None:
            continue
        methods = [cell for cell in cells if cell.row.method not in (FLOOR, TRUTH)][:_MOST_PANELS]
        estimates = [_Estimate(cell, ratios) for cell in methods if (ratios := cell.few_ratios()) is not None]
        if estimates:
            # Far below this a ratio is as good as zero, and such rows would flatten the rest.
            truth = noted["truth"].clip(min=-max(10, 1.5 * noted["truth"].max()))
            yield _Known(results.run.tasks[column].label, truth, noted.get("points"), estimates)


def _on_scale(log_ratios: Array, truth: Array) -> Array:
    """Clip log ratios to a margin around the range of the finite true ones."""
    finite = np.append(truth[np.isfinite(truth)], 0)
    reach = max(np.ptp(finite) / 4, 1)
    return np.asarray(log_ratios.clip(finite.min() - reach, finite.max() + reach))
