"""How every figure is set and saved."""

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
    return rc_context(_SETTINGS)


def render(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=200, metadata={"CreationDate": None} if kind == "pdf" else None)
    figure.set_layout_engine("none")  # the layout is settled, and finding it again is half the work
    return stream.getvalue()
