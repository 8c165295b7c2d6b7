"""Figures of estimated log ratios beside the true ones, on a few test rows of the first trial."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports.style import PAGE, add_legend, label_panels, line_styles, panels
from dre_bench.protocol import FLOOR, TRUTH, Array

_PANELS, _MOST_PANELS = 9, 36  # more than 9 only to give every dataset one
_MOST_ROWS, _MOST_DATASETS = 5, 8  # in the figure of the ratio itself
_SIDES = {"numerator rows": ("#0072B2", "o"), "denominator rows": ("#D55E00", "x")}
_BACKDROP = "the best other row"
_DOTS: Any = {"markersize": 1.5, "alpha": 0.6, "markeredgewidth": 0.5, "rasterized": True}


class _Known(NamedTuple):
    """What is known of one dataset. Arrays are (sides, rows), and ``points`` also has columns."""

    label: str
    truth: Array
    points: Array | None
    estimates: list[tuple[Mapping[str, Any], Array]]  # cells and their log ratios, with the user's own rows first


def against_truth(results: Results) -> tuple[Figure, str] | None:
    """Draw estimated against true log ratios. Every dataset gets a panel before any gets a second."""
    known = list(_known(results))
    places = sorted((row, column) for column, x in enumerate(known) for row in range(len(x.estimates)))
    if not (shown := sorted(places[: min(max(_PANELS, len(known)), _MOST_PANELS)], key=lambda x: x[::-1])):
        return None
    figure, all_axes = panels(len(shown), 3 if len(shown) <= _PANELS else 4, [*_SIDES, _BACKDROP])
    marks, headings = {}, []
    titles = {results.rows[known[column].estimates[row][0]["label"]]["title"] for row, column in shown}
    for axes, (row, column) in zip(all_axes, shown, strict=True):
        _, truth, _, estimates = known[column]
        cell, estimate = estimates[row]
        others = [other for _, other in estimates if other is not estimate]
        if others and results.rows[cell["label"]].get("added"):
            best = min(others, key=lambda x: np.abs(_on_scale(x, truth) - _on_scale(truth, truth)).mean())
            marks[_BACKDROP] = axes.plot(truth.ravel(), _on_scale(best, truth).ravel(), "o", color="#bbbbbb", **_DOTS)[
                0
            ]
        for (title, (color, marker)), x, y in zip(_SIDES.items(), truth, _on_scale(estimate, truth), strict=True):
            marks[title] = axes.plot(x, y, marker, color=color, **_DOTS)[0]
        axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
        axes.update_datalim([(x, x) for x in _on_scale(truth, truth).ravel()])
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=6.5)
        headings.append(known[column].label if len(titles) == 1 else results.cell_title(cell))
    label_panels(all_axes, headings, "True log ratio", ["Estimated"] * len(shown))
    add_legend(figure, marks)
    more = f" These are {len(shown)} of {len(places)} cells: report --rows chooses others." * (places != sorted(shown))
    whose = f"Estimates of {min(titles)}" if len(titles) == 1 else "Estimates"
    return figure, f"{whose} on test rows of the first trial. A value far off the scale is drawn at its edge.{more}"


def ratio_in_few_columns(results: Results) -> tuple[Figure, str] | None:
    """Draw the log ratio itself on the datasets of one or two columns: the truth, and the first few rows."""
    known = [x for x in _known(results) if x.points is not None][:_MOST_DATASETS]
    if not known:
        return None
    figure = Figure(figsize=(PAGE, 1.55 * len(known)), layout="constrained")
    styles = line_styles(results.methods)
    for strip, (label, truth, points, estimates) in zip(
        figure.subfigures(len(known), squeeze=False).flat, known, strict=True
    ):
        assert points is not None
        strip.suptitle(label, fontsize=8, x=0.01, ha="left")
        drawn = [(cell["label"], _on_scale(x, truth).ravel()) for cell, x in estimates[:_MOST_ROWS]]
        titles = [results.rows[name]["title"][:18] for name, _ in drawn]
        columns, exact = points.reshape(-1, points.shape[-1]).T, _on_scale(truth, truth).ravel()
        if len(columns) == 1:
            curves = [(title, y, styles[name]) for title, (name, y) in zip(titles, drawn, strict=True)]
            _draw_curves(strip.add_subplot(), columns[0], exact, curves)
            continue
        all_axes = strip.subplots(1, len(drawn) + 1, sharex=True, sharey=True)
        low, high = np.quantile(exact, [0.02, 0.98])
        for axes, title, colors in zip(all_axes, ["true ratio", *titles], [exact, *(y for _, y in drawn)], strict=True):
            dots = axes.scatter(*columns, c=colors, s=3, linewidths=0, vmin=low, vmax=high, rasterized=True)
            axes.set_title(title, fontsize=6)
            axes.tick_params(labelsize=6)
        strip.colorbar(dots, ax=all_axes, label="log ratio", pad=0.01)
    return figure, (
        f"The log ratio on test rows of the first trial, for the truth and up to {_MOST_ROWS} rows: report --rows "
        "chooses them. A value far off the scale is drawn at its edge."
    )


def _draw_curves(axes: Axes, x: Array, exact: Array, curves: list[tuple[str, Array, dict[str, Any]]]) -> None:
    order = np.argsort(x)
    lines = axes.plot(x[order], exact[order], color="#bbbbbb", linewidth=3)
    for _, y, style in curves:
        lines += axes.plot(x[order], y[order], color=style["color"], linestyle=style["linestyle"], linewidth=1)
    axes.set_ylabel("log ratio")
    axes.legend(lines, ["true ratio", *(title for title, _, _ in curves)], loc="center left", bbox_to_anchor=(1, 0.5))


def _known(results: Results) -> Iterator[_Known]:
    """Yield the datasets with a true ratio. Only a computed cell holds that, but shipped ones have estimates."""
    by_column: dict[int, list[Mapping[str, Any]]] = {}
    for cell in sorted(results.run["cells"], key=lambda cell: not results.rows[cell["label"]].get("added")):
        by_column.setdefault(cell["column"], []).append(cell)
    for column, cells in sorted(by_column.items()):
        noted = next((x for cell in cells if "truth" in (x := results.store.few_truths(cell["key"]))), None)
        methods = [cell for cell in cells if noted and cell["method"] not in (FLOOR, TRUTH)]
        estimates = [(x, ratios) for x in methods[:_MOST_PANELS] if (ratios := results.few_ratios(x)) is not None]
        if noted and estimates:
            # Far below this a ratio is as good as zero, and such rows would flatten the rest.
            truth = noted["truth"].clip(min=-max(10, 1.5 * noted["truth"].max()))
            yield _Known(results.run["datasets"][column]["label"], truth, noted.get("points"), estimates)


def _on_scale(log_ratios: Array, truth: Array) -> Array:
    """Clip log ratios to a margin around the range of the finite true ones."""
    finite = np.append(truth[np.isfinite(truth)], 0)
    reach = max(np.ptp(finite) / 4, 1)
    return np.asarray(log_ratios.clip(finite.min() - reach, finite.max() + reach))
