"""The figure of estimated against true log ratios."""

from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports.style import add_legend, label_panels, panels
from dre_bench.protocol import FLOOR

_MOST_PANELS = 9
_SIDES = {"numerator rows": ("#0072B2", "o"), "denominator rows": ("#D55E00", "x")}


def against_truth(results: Results) -> tuple[Figure, str] | None:
    """Shipped rows have no ratios to draw."""
    cells = (cell for cell in results.run["cells"] if cell["method"] not in (FLOOR, "truth"))
    found = ((cell, rows) for cell in cells if (rows := results.store.against_truth(cell["key"])))
    if not (contents := list(islice(found, _MOST_PANELS))):
        return None
    figure, all_axes = panels(len(contents), 3, list(_SIDES))
    points = {}
    for axes, (_, (truth, estimate)) in zip(all_axes, contents, strict=True):
        known = np.append(truth[np.isfinite(truth)], 0)
        reach = max(np.ptp(known) / 2, 1)
        estimate = estimate.clip(known.min() - reach, known.max() + reach)
        for (title, (color, marker)), x, y in zip(_SIDES.items(), truth, estimate, strict=True):
            points[title] = axes.plot(x, y, marker, color=color, markersize=1.5, alpha=0.6, markeredgewidth=0.5)[0]
        axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
        axes.locator_params(nbins=4)
    headings = [results.cell_title(cell) for cell, _ in contents]
    label_panels(all_axes, headings, "True log ratio", ["Estimated"] * len(contents))
    add_legend(figure, points)
    more = f" The first {_MOST_PANELS} cells." * (next(found, None) is not None)
    return figure, f"Test rows of the first trial. An estimate far off the scale is drawn at its edge.{more}"
