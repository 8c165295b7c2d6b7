"""A scatter plot of accuracy against time, with a name beside every point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from dre_bench.bench.reports.style import plain_ticks
from dre_bench.protocol import Array

MOST_POINTS = 60
_LEAST_SECONDS = 1e-3
_LONGEST_NAME = 24
_DISTANCES = np.array([4, 8, 13, 19, 26, 35, 46, 60, 80, 105])  # points from a marker to its name
_SLANTS = [degrees for degrees in range(15, 360, 15) if degrees % 90]
_ANGLES = np.radians([0, 180, 90, 270, *_SLANTS])  # the best first
_OURS = "#0072B2"
_OWN = "#D55E00"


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
    figure = Figure(figsize=inches, dpi=72)  # so that a pixel is a point
    width, height = inches
    left = 0.52 / width
    bottom = 0.5 / height
    axes = figure.add_axes((left, bottom, 1 - 0.58 / width, 1 - 0.55 / height))

    coordinates = [(max(point.seconds, _LEAST_SECONDS), point.value) for point in points]
    places = np.array(coordinates).reshape(-1, 2)
    by_time = places[np.argsort(places[:, 0])]
    better = np.minimum if lower_is_better else np.maximum
    frontier = better.accumulate(by_time[:, 1])
    axes.step(by_time[:, 0], frontier, where="post", color="#cccccc", linewidth=0.8)
    for point, place in zip(points, places, strict=True):
        _draw_marker(axes, point, place)
    if baseline is not None:
        axes.axhline(baseline, color="#777777", linestyle=":", linewidth=0.8)
    if not points:
        axes.set_xlim(_LEAST_SECONDS, 1)  # a log axis needs a range
        axes.text(0.5, 0.75, "No row has both a score and a time.", ha="center", transform=axes.transAxes)
    axes.set(xscale="log", xlabel="Mean seconds per fit", ylabel=y_title)
    axes.margins(x=0.14, y=0.07)
    axes.yaxis.set_inverted(lower_is_better)
    axes.autoscale_view()
    plain_ticks(axes.xaxis)
    _write_names(axes, points, places)
    return figure


def _draw_marker(axes: Axes, point: Point, place: Array) -> None:
    color = _OWN if point.is_own else _OURS
    marker = "D" if point.is_own else "o"
    layer = 4 if point.is_own else 3
    face = "white" if point.hollow else color
    axes.plot(*place, marker, color=color, markerfacecolor=face, markersize=4, zorder=layer)


def _write_names(axes: Axes, points: Sequence[Point], places: Array) -> None:
    """Give each name the nearest free place, those in a crowd first. One that is far off gets a line to its point."""
    centers = axes.transData.transform(places)
    taken = _boxes(centers, half_size=3)  # the markers first, and then the names and their lines
    gaps = np.linalg.norm(centers[:, None] - centers, axis=2)
    crowding = (gaps < 25).sum(axis=1)

    # The candidate places for a name: every angle at every distance.
    unit_vectors = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    directions = np.tile(unit_vectors, (len(_DISTANCES), 1))
    distances = _DISTANCES.repeat(len(_ANGLES))
    longer_components = np.abs(directions).max(axis=1, keepdims=True)
    fractions = np.linspace(0.1, 1, 12)[:, None, None]  # of the way along a line

    order = sorted(range(len(points)), key=lambda index: (not points[index].is_own, -crowding[index]))
    for index in order:
        center = centers[index]
        text = _add_name(axes, points[index])
        half_size = np.array(text.get_window_extent().size) / 2 + (1.5, 0.6)
        ends = center + directions * distances[:, None]
        middles = ends + half_size * directions / longer_components
        boxes = _boxes(middles, half_size)
        lines = center + fractions * (ends - center)  # (steps, candidates, 2)

        names_and_lines = taken[len(points) :]
        crossings = sum(_overlaps(np.hstack([step, step]), names_and_lines) for step in lines)
        costs = 1e4 * _is_outside(boxes, axes) + 1e3 * _overlaps(boxes, taken) + 12 * crossings + distances
        best = np.argmin(costs)

        to_data = axes.transData.inverted().transform
        text.set_position(tuple(to_data(middles[best])))
        taken = np.vstack([taken, boxes[best]])
        if distances[best] > _DISTANCES[0] or crowding[index] > 3:
            line = to_data([center, ends[best]]).T
            axes.plot(*line, color="#777777", linewidth=0.4, scalex=False, scaley=False)
            taken = np.vstack([taken, _boxes(lines[:, best], half_size=0.5)])


def _add_name(axes: Axes, point: Point) -> Text:
    """Write a point's name at the origin, so that it can be measured and then moved."""
    name = point.name
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 1]}…"
    color = _OWN if point.is_own else "black"
    weight = "bold" if point.is_own else "normal"
    text = axes.text(0, 0, name, fontsize=7, color=color, weight=weight, ha="center", va="center", zorder=2.5)
    text.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 0})  # or the frontier would strike it out
    return text


def _boxes(middles: Array, half_size: Array | float) -> Array:
    """Return a box around each middle, as its left, bottom, right and top."""
    return np.hstack([middles - half_size, middles + half_size])


def _is_outside(boxes: Array, axes: Axes) -> np.ndarray:
    """Return whether each box sticks out of the axes."""
    starts_before = (boxes[:, :2] < axes.bbox.min).any(axis=1)
    ends_after = (boxes[:, 2:] > axes.bbox.max).any(axis=1)
    return np.asarray(starts_before | ends_after)


def _overlaps(boxes: Array, others: Array) -> Array:
    """Count the others that each box overlaps."""
    starts_before_end = boxes[:, None, :2] < others[:, 2:]
    ends_after_start = boxes[:, None, 2:] > others[:, :2]
    meets = (starts_before_end & ends_after_start).all(axis=2)
    return np.asarray(meets.sum(axis=1))
