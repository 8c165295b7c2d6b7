"""A scatter plot of accuracy against time, with names beside the points."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from dre_bench.bench.reports.style import plain_ticks
from dre_bench.protocol import Array

_MOST_NAMES = 60
_NAMES_IN_A_CROWD = 24  # with more points than that, their markers leave less room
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
    """Draw the points, and a line through those that no faster one beats. In a crowd, only some have names."""
    figure = Figure(figsize=inches, dpi=72)  # so that a pixel is a point
    width, height = inches
    left = 0.52 / width
    bottom = 0.5 / height
    axes_width = 1 - 0.58 / width
    axes_height = 1 - 0.55 / height
    axes = figure.add_axes((left, bottom, axes_width, axes_height))

    named, nameless = _split_by_naming(points, lower_is_better=lower_is_better)
    places = _places(points)
    by_time = places[np.argsort(places[:, 0])]
    better = np.minimum if lower_is_better else np.maximum
    frontier = better.accumulate(by_time[:, 1])
    axes.step(by_time[:, 0], frontier, where="post", color="#cccccc", linewidth=0.8)
    for point in named:
        _draw_markers(axes, [point], size=4)
    for look in dict.fromkeys((point.is_own, point.hollow) for point in nameless):
        alike = [point for point in nameless if (point.is_own, point.hollow) == look]
        _draw_markers(axes, alike, size=2.5, opacity=0.35)
    if baseline is not None:
        axes.axhline(baseline, color="#777777", linestyle=":", linewidth=0.8)
    if not points:
        axes.set_xlim(_LEAST_SECONDS, 1)  # a log axis needs a range
        axes.text(0.5, 0.75, "No row has both a score and a time.", ha="center", transform=axes.transAxes)
    x_title = "Mean seconds per fit"
    if nameless:
        x_title += f" ({len(named)} of {len(points)} rows named)"
    axes.set(xscale="log", xlabel=x_title, ylabel=y_title)
    axes.margins(x=0.14, y=0.07)
    axes.yaxis.set_inverted(lower_is_better)
    axes.autoscale_view()
    plain_ticks(axes.xaxis)
    _make_room_for_y_title(axes)
    _write_names(axes, named)
    return figure


def shortened(name: str) -> str:
    """Cut the middle out of a long name. Its end has the settings and marks that set it apart."""
    if len(name) <= _LONGEST_NAME:
        return name
    half = _LONGEST_NAME // 2
    return f"{name[:half]}…{name[1 - half :]}"


def _split_by_naming(points: Sequence[Point], *, lower_is_better: bool) -> tuple[list[Point], list[Point]]:
    """Return the points that get a name, and the rest.

    In a crowd, names go in turn to the best of the user's own, of the others, and of those that no faster one beats.
    """
    if len(points) <= _MOST_NAMES:
        return list(points), []
    best_first = sorted(points, key=lambda point: point.value, reverse=not lower_is_better)
    own = [point for point in best_first if point.is_own]
    others = [point for point in best_first if not point.is_own]
    unbeaten = best_first[:1]
    for point in best_first:
        if point.seconds < unbeaten[-1].seconds:
            unbeaten.append(point)
    in_turn = [point for turn in zip_longest(own, others, unbeaten) for point in turn if point]
    distinct = list(dict.fromkeys(in_turn))
    return distinct[:_NAMES_IN_A_CROWD], distinct[_NAMES_IN_A_CROWD:]


def _make_room_for_y_title(axes: Axes) -> None:
    """Narrow the axes if long tick labels have pushed the title off the figure."""
    extent = axes.yaxis.get_tightbbox()
    if extent is None or extent.x0 >= 1:
        return
    shift = (1 - extent.x0) / axes.figure.bbox.width
    left, bottom, width, height = axes.get_position().bounds
    axes.set_position((left + shift, bottom, width - shift, height))


def _places(points: Sequence[Point]) -> Array:
    coordinates = [(max(point.seconds, _LEAST_SECONDS), point.value) for point in points]
    return np.array(coordinates).reshape(-1, 2)


def _draw_markers(axes: Axes, alike: Sequence[Point], *, size: float, opacity: float = 1) -> None:
    point = alike[0]
    color = _OWN if point.is_own else _OURS
    marker = "D" if point.is_own else "o"
    layer = 4 if point.is_own else 3
    face = "white" if point.hollow else color
    if opacity < 1:
        layer = 2  # under the names
    seconds, values = _places(alike).T
    axes.plot(seconds, values, marker, color=color, markerfacecolor=face, markersize=size, alpha=opacity, zorder=layer)


def _write_names(axes: Axes, points: Sequence[Point]) -> None:
    """Give each name the nearest free place, those in a crowd first. One that is far off gets a line to its point."""
    centers = axes.transData.transform(_places(points))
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
        overlaps = _overlaps(boxes, taken)
        costs = distances + 12 * crossings + 1e3 * overlaps
        costs[_is_outside(boxes, axes)] += 1e4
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
    name = shortened(point.name)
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
    left, bottom, right, top = boxes.T[:, :, None]
    other_left, other_bottom, other_right, other_top = others.T.copy()  # contiguous rows compare faster
    meets_across = (left < other_right) & (right > other_left)
    meets_upward = (bottom < other_top) & (top > other_bottom)
    return np.asarray(np.count_nonzero(meets_across & meets_upward, axis=1))
