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
    points = [
        Point(view.called(name), seconds, standing.score(name, scope), row.is_own, row.listing.composite)
        for name, row in standing.rows.items()
        if name in view.ranked and name != FLOOR and not np.isnan(seconds := standing.seconds(name, scope))
    ]
    title = f"Score on {[*standing.contest.kinds, 'all tasks'][scope]}"
    figure = against_time(points, title, inches or (PAGE, min(2.4 + 0.06 * len(points), 4.5)), baseline=0)
    figure.text(0.995, 0.005, view.stamp, fontsize=4.5, color="#666666", ha="right", va="bottom")
    return figure
