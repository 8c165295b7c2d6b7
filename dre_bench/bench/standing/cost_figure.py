"""The figure of score against cost."""

import numpy as np
from matplotlib.figure import Figure

from dre_bench.bench.reports.named_points import Point, against_time
from dre_bench.bench.reports.style import PAGE
from dre_bench.bench.standing.standing import ALL
from dre_bench.bench.standing.view import View
from dre_bench.protocol import FLOOR

CAPTION = (
    "Score against the time of a fit. The line joins the rows that no faster one beats. A hollow point is a composite "
    "method, and the dotted line is no weighting. A row that declined every task has no point."
)


def cost_figure(view: View, scope: int = ALL, inches: tuple[float, float] | None = None) -> Figure:
    standing = view.standing
    points = []
    for label in standing.ranked:
        row = view.row(label)
        seconds = standing.seconds(label, scope)
        if label in view.shown and row.method != FLOOR and not np.isnan(seconds):
            score = standing.score(label, scope)
            points.append(Point(view.called(label), seconds, score, is_own=row.is_own, hollow=row.composite))
    title = f"Score on {[*standing.kinds, 'all tasks'][scope]}"
    height = min(2.4 + 0.06 * len(points), 4.5)
    figure = against_time(points, title, inches or (PAGE, height), baseline=0)
    figure.text(0.995, 0.005, view.stamp, fontsize=4.5, color="#666666", ha="right", va="bottom")
    return figure
