"""The figure of score against cost."""

import numpy as np
from matplotlib.figure import Figure

from dre_bench.bench.reports.machines import machines_note
from dre_bench.bench.reports.named_points import Point, against_time, shortened
from dre_bench.bench.reports.style import PAGE
from dre_bench.bench.standing.standing import ALL
from dre_bench.bench.standing.view import View
from dre_bench.protocol import FLOOR

CAPTION = (
    "Score against the time of a fit. The line joins the rows that no faster one beats. A hollow point is a composite "
    "method, and the dotted line is no weighting. A row that is unranked or declined every task has no point."
)


def cost_figure(view: View) -> Figure:
    """Draw the figure for a file, whose footer says what it is of."""
    height = min(2.4 + 0.06 * len(cost_points(view)), 4.5)
    figure = cost_chart(view, ALL, (PAGE, height))
    footer = view.stamp
    if machines_note(view.standing.results, view.ranked):
        footer = f"The times are from different machines. {footer}"
    figure.text(0.995, 0.005, footer, fontsize=6, color="#666666", ha="right", va="bottom")
    return figure


def cost_chart(view: View, scope: int, inches: tuple[float, float]) -> Figure:
    """Draw the scores on one kind of task, on one aspect, or on all tasks."""
    tasks = "all tasks" if scope == ALL else shortened(view.standing.scope_names[scope])
    return against_time(cost_points(view, scope), f"Score on {tasks}", inches, baseline=0)


def cost_points(view: View, scope: int = ALL) -> list[Point]:
    """Return a point for each ranked row that is shown and has a time."""
    standing = view.standing
    shown = set(view.shown)
    points = []
    for label in standing.ranked:
        row = view.row(label)
        if label not in shown or row.method == FLOOR:
            continue
        seconds = standing.seconds(label, scope)
        if not np.isnan(seconds):
            score = standing.score(label, scope)
            points.append(Point(view.called(label), seconds, score, is_own=row.is_own, hollow=row.composite))
    return points
