"""The look that all figures share."""

import io
import zlib
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# Okabe and Ito's and Paul Tol's colour-blind-safe palettes. There are more methods than such colours,
# so markers tell them apart too.
_COLORS = {
    "alpha_div": "#0072B2",
    "standard_alpha_div": "#E69F00",
    "gibbs_kl": "#009E73",
    "nnbd_lsif": "#D55E00",
    "kliep": "#CC79A7",
    "ulsif": "#56B4E9",
    "constant": "#777777",
    "auto": "#000000",
    "logistic": "#332288",
    "boosting": "#117733",
    "gaussian": "#882255",
    "telescoping": "#999933",
    "time_score": "#AA4499",
    "gan": "#44AA99",
    "kl": "#CC6677",
    "pearson": "#DDCC77",
    "hellinger": "#661100",
}
_MARKERS = "os^vDP_*X<>phd8H+"
_OTHER_COLORS = ("#EE3377", "#33BBEE", "#EE7733", "#004488", "#997700", "#994455")
_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # labels are users' text
}


def styled() -> Any:
    return rc_context(_SETTINGS)


def method_styles(methods: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """A method has one colour everywhere. Further rows of the same method change the line and marker."""
    styles = {}
    for position, (label, name) in enumerate(methods.items()):
        repeat = list(methods.values())[:position].count(name)
        index = list(_COLORS).index(name) if name in _COLORS else zlib.crc32(name.encode())
        styles[label] = {
            "color": _COLORS.get(name, _OTHER_COLORS[index % len(_OTHER_COLORS)]),
            "marker": _MARKERS[(index + 4 * repeat) % len(_MARKERS)],
            "linestyle": ("-", "--", ":", "-.")[repeat % 4],
            "markersize": 4.5,
            "linewidth": 1.3,
        }
    return styles


def panels(count: int, columns: int) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(3.1 * columns, 6.4), 2.4 * rows + 1.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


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
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.5g}".replace("e+0", "e").replace("e+", "e")))
    axis.set_minor_formatter(NullFormatter())


def render(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=150, metadata={"CreationDate": None} if kind == "pdf" else None)
    figure.set_layout_engine("none")  # the layout is settled, and finding it again is half the work
    return stream.getvalue()
