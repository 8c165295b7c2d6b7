"""A scatter plot of accuracy against time, with a name beside every point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dre_bench.bench.reports.style import plain_ticks
from dre_bench.protocol import Array

MOST_POINTS = 60
_LEAST_SECONDS = 1e-3
_LONGEST_NAME = 24
_DISTANCES = np.array([4, 8, 13, 19, 26, 35, 46, 60, 80, 105])  # points from a marker to its name
_ANGLES = np.radians([0, 180, 90, 270, *(x for x in range(15, 360, 15) if x % 90)])  # the best first
_OURS, _OWN = "#0072B2", "#D55E00"


class Point(NamedTuple):
    name: str
    seconds: float
    value: float
    is_own: bool = False
    hollow: bool = False


def against_time(
    points: Sequence[Point],
    y_title: str,
    inches: tuple[float, float],
    *,
    lower_is_better: bool = False,
    baseline: float | None = None,
) -> Figure:
    """Draw the points, and a line through those that no faster one beats. The user's own rows are never left out."""
    points = sorted(points, key=lambda point: not point.is_own)[:MOST_POINTS]
    figure, (width, height) = Figure(figsize=inches, dpi=72), inches  # so that a pixel is a point
    axes = figure.add_axes((0.52 / width, 0.5 / height, 1 - 0.58 / width, 1 - 0.55 / height))
    places = np.array([(max(point.seconds, _LEAST_SECONDS), point.value) for point in points]).reshape(-1, 2)
    by_time = places[np.argsort(places[:, 0])]
    frontier = (np.minimum if lower_is_better else np.maximum).accumulate(by_time[:, 1])
    axes.step(by_time[:, 0], frontier, where="post", color="#cccccc", linewidth=0.8)
    for point, place in zip(points, places, strict=True):
        color, marker = (_OWN, "D") if point.is_own else (_OURS, "o")
        face = "white" if point.hollow else color
        axes.plot(*place, marker, color=color, markerfacecolor=face, markersize=4, zorder=3 + point.is_own)
    if baseline is not None:
        axes.axhline(baseline, color="#777777", linestyle=":", linewidth=0.8)
    if not points:
        axes.set_xlim(_LEAST_SECONDS, 1)  # a log axis needs a range
        axes.text(0.5, 0.75, "No row has both a score and a time.", ha="center", transform=axes.transAxes)
    axes.set(xscale="log", xlabel="Mean seconds per fit", ylabel=y_title)
    axes.margins(0.14, 0.07)
    axes.yaxis.set_inverted(lower_is_better)
    axes.autoscale_view()
    plain_ticks(axes.xaxis)
    _write_names(axes, points, places)
    return figure


def _write_names(axes: Axes, points: Sequence[Point], places: Array) -> None:
    """Give each name the nearest free place, those in a crowd first. One that is far off gets a line to its point."""
    centers = axes.transData.transform(places)
    taken = np.hstack([centers - 3, centers + 3])  # boxes: left, bottom, right, top
    crowding = (np.linalg.norm(centers[:, None] - centers, axis=2) < 25).sum(1)
    directions = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_DISTANCES), 1))
    distances = _DISTANCES.repeat(len(_ANGLES))
    for index in sorted(range(len(points)), key=lambda x: (not points[x].is_own, -crowding[x])):
        point, center = points[index], centers[index]
        name = point.name if len(point.name) <= _LONGEST_NAME else f"{point.name[: _LONGEST_NAME - 1]}…"
        color, weight = (_OWN, "bold") if point.is_own else ("black", "normal")
        text = axes.text(0, 0, name, fontsize=7, color=color, weight=weight, ha="center", va="center", zorder=2.5)
        text.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 0})  # or the frontier would strike it out
        half = np.array(text.get_window_extent().size) / 2 + (1.5, 0.6)
        ends = center + directions * distances[:, None]
        middles = ends + half * directions / np.abs(directions).max(1, keepdims=True)
        boxes = np.hstack([middles - half, middles + half])
        lines = center + np.linspace(0.1, 1, 12)[:, None, None] * (ends - center)  # (steps, candidates, 2)
        crossings = sum(_overlaps(np.hstack([step, step]), taken[len(points) :]) for step in lines)
        outside = (boxes[:, :2] < axes.bbox.min).any(1) | (boxes[:, 2:] > axes.bbox.max).any(1)
        best = np.argmin(1e4 * outside + 1e3 * _overlaps(boxes, taken) + 12 * crossings + distances)
        to_data = axes.transData.inverted().transform
        text.set_position(tuple(to_data(middles[best])))
        taken = np.vstack([taken, boxes[best]])
        if distances[best] > _DISTANCES[0] or crowding[index] > 3:
            line = to_data([center, ends[best]]).T
            axes.plot(*line, color="#777777", linewidth=0.4, scalex=False, scaley=False)
            taken = np.vstack([taken, np.hstack([lines[:, best] - 0.5, lines[:, best] + 0.5])])


def _overlaps(boxes: Array, others: Array) -> Array:
    """Count the others that each box overlaps."""
    meets = (boxes[:, None, :2] < others[:, 2:]) & (boxes[:, None, 2:] > others[:, :2])
    return np.asarray(meets.all(2).sum(1))
