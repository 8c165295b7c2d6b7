"""The look that all figures share."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# Okabe and Ito's and Paul Tol's colour-blind-safe colours. Markers and dashes alone tell lines apart in grey.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#332288", "#CC79A7", "#E69F00", "#882255", "#56B4E9", "#999933")
_MARKERS = "os^vDPX<>p*hd"
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
COLUMN = 3.25  # inches: one column of two
PAGE = 5.5  # inches: the text of a page with one column


def line_styles(labels: Iterable[str], floor: str | None = None) -> dict[str, dict[str, Any]]:
    """Return each row's style, by position so that it is the same in all of a run's figures. The floor is dotted."""
    styles: dict[str, dict[str, Any]] = {}
    for index, label in enumerate(labels):
        styles[label] = {
            "color": _COLORS[index % len(_COLORS)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "linestyle": _DASHES[index % len(_DASHES)],
            "markerfacecolor": "white" if index % 2 else None,
            "markersize": 4,
            "markeredgewidth": 0.8,
            "linewidth": 1.0,
        }
        if label == floor:
            styles[label].update(color="#555555", marker="x", linestyle=":")
    return styles


def panels(count: int, columns: int, legend: Sequence[str] = ()) -> tuple[Figure, list[Axes]]:
    """Make a figure of panels, with room for the ``legend`` below. One is a column wide, and more are a page wide."""
    columns = min(count, columns)
    rows = ceil(count / columns)
    width = COLUMN if count == 1 else PAGE
    row_height = 2.1 if columns < 3 else 1.7
    legend_rows = ceil(len(legend) / _legend_columns(width, legend))
    height = row_height * rows + 0.15 * legend_rows
    figure = Figure(figsize=(width, height), layout="constrained")
    all_axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    return figure, all_axes


def label_panels(all_axes: Sequence[Axes], headings: Sequence[str], x: str | None, y_titles: Sequence[str]) -> None:
    """Title the panels and their axes. Headings wrap, and a row of panels does not repeat its y title."""
    columns = all_axes[0].get_gridspec().ncols  # type: ignore[union-attr]
    width = {3: 20, 4: 15}.get(columns, 32)  # characters
    for index, (axes, heading, y) in enumerate(zip(all_axes, headings, y_titles, strict=True)):
        is_repeat = index % columns > 0 and y == y_titles[index - 1]
        lines = re.sub(r"(?<=:)(?=\S)", " ", heading).splitlines()  # a label's settings may go on the next line
        title = "\n".join(_wrapped(line, width) for line in lines)
        y_label = "" if is_repeat else _wrapped(y, width=26)
        axes.set(title=title, xlabel=x, ylabel=y_label)


def _wrapped(text: str, width: int) -> str:
    """Wrap at spaces, and a name that is too long after its separators. Only a word longer than a line is cut."""
    words = []
    for word in text.split():
        parts = re.split(r"(?<=[_:,=])", word) if len(word) > width else [word]
        pieces = [""]
        for part in parts:
            if pieces[-1] and len(pieces[-1] + part) > width:
                pieces.append("")
            pieces[-1] += part
        words += pieces
    return textwrap.fill(" ".join(words), width)


def add_legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    """Put a legend below the panels, in as many columns as fit."""
    inches = figure.get_figwidth()
    columns = _legend_columns(inches, list(lines))
    characters = int(inches * 15)
    titles = [_wrapped(title, width=characters) for title in lines]
    handles = list(lines.values())
    figure.legend(handles, titles, loc="outside lower center", ncols=columns, handlelength=3, columnspacing=1)


def _legend_columns(width: float, titles: Sequence[str]) -> int:
    longest = max(map(len, titles), default=0)
    column_width = 0.5 + 0.056 * longest  # inches
    return max(1, int(width / column_width))


def outlier_limit(values: Any) -> float:
    """Return where an axis should end so that a few huge values do not flatten the rest, or infinity if none do."""
    values = np.asarray(values, float)
    values = values[~np.isnan(values)].clip(-1e250, 1e250)
    if len(values) < 4:
        return np.inf
    logarithmic = values.min() > 0
    positions = np.log(values) if logarithmic else values
    lower, upper = np.quantile(positions, [0.2, 0.8], method="lower")
    least_reach = np.log(4) if logarithmic else 3 * abs(upper)
    reach = max(1.5 * (upper - lower), least_reach)
    with np.errstate(over="ignore"):
        fence = np.exp(upper + reach) if logarithmic else upper + reach
    kept = values[values <= fence]
    if len(kept) == len(values) or np.ptp(kept) == 0:
        return np.inf
    largest = kept.max()
    if logarithmic:
        return float(largest * (largest / kept.min()) ** 0.15)
    return float(largest + 0.15 * np.ptp(kept))


def log_scale(axes: Axes, which: Literal["x", "y"], values: Any) -> None:
    """Switch to a logarithmic axis if the values are positive and spread widely."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    if len(values) == 0 or values.min() <= 0 or values.max() < 8 * values.min():
        return
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    if values.max() < 300 * values.min():
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    plain_ticks(axis)


def plain_ticks(axis: Any) -> None:
    """Label the major ticks with plain numbers, and the minor ones not at all."""
    axis.set_major_formatter(FuncFormatter(_tick_label))
    axis.set_minor_formatter(NullFormatter())


def _tick_label(value: float, _position: int | None) -> str:
    text = f"{value:.5g}"
    return text.replace("e+0", "e").replace("e+", "e")
