"""Figures of a score against a parameter: a dataset's, or a swept one of the methods."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dre_bench.bench.harness.description import Run, RunFigure
from dre_bench.bench.harness.labels import facets
from dre_bench.bench.reports.entries import number
from dre_bench.bench.reports.style import add_legend, label_panels, line_styles, log_scale, outlier_limit, panels
from dre_bench.bench.results.results import Results
from dre_bench.plugins.parameters import with_settings
from dre_bench.protocol import FAILED

_MOST_PANELS = 30


def trend(results: Results, summary: pd.DataFrame, view: RunFigure) -> tuple[Figure, str]:
    """Draw metrics against a dataset's parameter, or against another metric. Return the figure and its caption."""
    run = results.run
    titles = {metric.name: metric.title for metric in run.metrics}
    groups = facets(run.tasks, run.across)
    contents = list(product(view.metrics, groups))
    positions = _positions(run, summary, view.x)
    drawn = summary[summary["metric"].isin(view.metrics)]
    drawn = drawn.assign(x=drawn["column"].map(positions), line=drawn["method"])
    names = _with_failures(drawn, {row.label: row.title for row in run.rows})
    styles = line_styles(names, results.floor)
    figure, all_axes = panels(len(contents), 2 if len(contents) == 4 else 3, list(names.values()))
    headings = [heading for _, heading in contents]
    y_titles = [titles[metric] for metric, _ in contents]
    label_panels(all_axes, headings, titles[view.x] if view.x else run.across, y_titles)
    lines: dict[str, Any] = {}
    for axes, (metric, heading) in zip(all_axes, contents, strict=True):
        columns = groups[heading]
        shown = drawn[(drawn["metric"] == metric) & drawn["column"].isin(list(columns))]
        is_estimate = metric in view.estimates_of_x
        own_lines = _draw(axes, shown, styles, run.summary, linear=is_estimate)
        lines |= {names[key]: line for key, line in own_lines.items()}
        if is_estimate:
            lines["exact"] = axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
        if not view.x:
            ticks = [title.removeprefix(f"{run.across}=") for title in columns.values()]
            _mark(axes, [positions[column] for column in columns], ticks)
    add_legend(figure, lines)
    return figure, _caption(run)


def sweep(results: Results, summary: pd.DataFrame, view: RunFigure) -> tuple[Figure, str] | None:
    """Draw the first metric against one swept parameter, with a line for each method and value of the others."""
    run = results.run
    metric = run.metrics[0]
    rows = [row for row in run.rows if view.parameter in row.swept]
    if not rows:
        return None
    values = {str(row.swept[view.parameter]): row.swept[view.parameter] for row in rows}
    positions = dict(zip(values, _on_an_axis(list(values.values())), strict=True))
    line_of = {}
    x_of = {}
    for row in rows:
        others = {name: value for name, value in row.swept.items() if name != view.parameter}
        line_of[row.label] = with_settings(row.unswept_title, others)
        x_of[row.label] = positions[str(row.swept[view.parameter])]
    drawn = summary[(summary["metric"] == metric.name) & summary["method"].isin(list(line_of))]
    drawn = drawn.assign(x=drawn["method"].map(x_of), line=drawn["method"].map(line_of))
    names = _with_failures(drawn, {line: line for line in line_of.values()})
    styles = line_styles(names)
    tasks = run.tasks[:_MOST_PANELS]
    figure, all_axes = panels(len(tasks), 2 if len(tasks) == 4 else 3, list(names.values()))
    headings = [task.label for task in tasks] if len(tasks) > 1 else [""]
    label_panels(all_axes, headings, view.parameter, [metric.title] * len(tasks))
    lines: dict[str, Any] = {}
    for column, axes in enumerate(all_axes):
        own_lines = _draw(axes, drawn[drawn["column"] == column], styles, run.summary)
        lines |= {names[key]: line for key, line in own_lines.items()}
        _mark(axes, list(positions.values()), list(positions))
    add_legend(figure, lines)
    caption = _caption(run)
    if len(run.tasks) > _MOST_PANELS:
        caption += f" The first {_MOST_PANELS} datasets."
    return figure, caption


def _draw(
    axes: Axes, frame: pd.DataFrame, styles: Mapping[str, Any], center: str, *, linear: bool = False
) -> dict[str, Any]:
    band = ["low", "high"] if center == "mean" else ["lower_quartile", "upper_quartile"]
    top = outlier_limit(frame[center])
    lines = {}
    within = frame.loc[frame[center] <= min(top, 1e250), center]
    for key, style in styles.items():
        own = frame[frame["line"] == key].sort_values("x")
        lines[key] = axes.plot(own["x"], own[center].clip(-1e250, min(top, 1e250)), **style)[0]
        for x, value in own.loc[own[center] > top, ["x", center]].to_numpy():
            place = {"xytext": (0, 3), "textcoords": "offset points", "ha": "center", "annotation_clip": False}
            axes.annotate(f"↑{number(value)}", (x, top), fontsize=6, color=style["color"], **place)  # type: ignore[arg-type]
    if not linear:
        log_scale(axes, "y", within)
    limits = axes.get_ylim()  # from the lines alone, since an interval from few trials is very wide
    for key, style in styles.items():
        own = frame[(frame["line"] == key) & (frame[center] <= top)].sort_values("x")
        low, high = own[band].to_numpy().clip(*limits).T
        axes.vlines(own["x"], low, high, color=style["color"], alpha=0.5, linewidth=0.8)
    axes.set_ylim(limits)
    return lines


def _with_failures(frame: pd.DataFrame, titles: Mapping[str, str]) -> dict[str, str]:
    by_metric = frame.groupby(["line", "metric"])[list(FAILED)].sum().sum(axis=1)
    failed = by_metric.groupby("line").max()
    return {key: f"{title} ({failed[key]} failed)" if failed.get(key) else title for key, title in titles.items()}


def _caption(run: Run) -> str:
    bars = "Means, with 95% intervals" if run.summary == "mean" else "Medians, with quartiles"
    return f"{bars}, of {run.trials} trials. An arrow gives the value of a point that is off the scale."


def _positions(run: Run, summary: pd.DataFrame, metric: str | None) -> dict[Any, float]:
    if metric:
        return summary[summary["metric"] == metric].groupby("column")["mean"].mean().to_dict()
    values = [task.params.get(run.across or "") for task in run.tasks]
    return dict(enumerate(_on_an_axis(values)))


def _on_an_axis(values: Sequence[Any]) -> Sequence[float]:
    """Place values on an axis. They are evenly spaced if they are not numbers, or need a log scale but include 0."""
    if not all(isinstance(value, int | float) for value in values):
        return range(len(values))
    distinct = sorted(set(values))
    is_crowded = len(distinct) > 2 and distinct[0] <= 0 and np.diff(distinct).min() < 0.05 * np.ptp(distinct)
    return [distinct.index(value) for value in values] if is_crowded else values


def _mark(axes: Axes, ticks: Sequence[float], titles: Sequence[str]) -> None:
    log_scale(axes, "x", ticks)
    crowded = sum(map(len, titles)) > 70 / axes.get_gridspec().ncols / 1.6  # type: ignore[union-attr]
    rotation, alignment = (45, "right") if crowded else (0, "center")
    axes.set_xticks(np.array(ticks, float), titles, rotation=rotation, ha=alignment)
    axes.set_xticks([], minor=True)
