"""The style of every figure, and how one is saved."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # labels are users' text
}


def styled() -> Any:
    """Return a context in which Matplotlib draws in our style."""
    return rc_context(_SETTINGS)


def render(figure: Figure, kind: str) -> bytes:
    """Return a figure as the bytes of a ``"png"`` or ``"pdf"`` file."""
    stream = io.BytesIO()
    metadata = {"CreationDate": None} if kind == "pdf" else None
    figure.savefig(stream, format=kind, dpi=200, metadata=metadata)
    figure.set_layout_engine("none")  # the layout is settled, and finding it again is half the work
    return stream.getvalue()
