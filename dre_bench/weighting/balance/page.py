"""Render the diagnostics of a set of weights as one self-contained HTML page."""

from typing import Any

import numpy as np

from dre_bench.common.pages import templates
from dre_bench.protocol import Array
from dre_bench.weighting.balance import balance_text
from dre_bench.weighting.balance.diagnostics import Balance, chance_error
from dre_bench.weighting.encoding.columns import Number
from dre_bench.weighting.encoding.pair import Pair

_MOST_PANELS, _MOST_BARS = 60, 10


def balance_page(result: Any, pair: Pair, balance: Balance, ratio: Array) -> bytes:
    """Render the page for a ``result`` of ``weights``."""
    order = balance.distances("before", chance_error(pair)).sort_values(ascending=False).index
    panels = []
    for name in order[:_MOST_PANELS]:
        column, panel = pair.encoding.columns[pair.names.index(name)], {"name": name}
        shares = balance.shares[balance.shares.index.get_level_values(0) == name].droplevel(0)
        if isinstance(column, Number) and name in balance.histograms:
            edges, heights = balance.histograms[name]
            panel |= _histogram(heights, column.spell(edges[0], 3), column.spell(edges[-1], 3))
            shares = shares[shares.index == Number.missing_name]  # a histogram cannot show missing values
        largest = shares.loc[shares.max(axis=1).nlargest(_MOST_BARS).index]
        panel |= {"bars": list(largest.itertuples()), "unseen": len(shares) - len(largest)}
        panels.append(panel | {"longest": 1 if "outlines" in panel else largest.to_numpy().max()})
    counts, edges = np.histogram(np.log(ratio.clip(1e-4 * ratio.max())), 30)
    page = templates.get_template("weighting/balance/balance.html.jinja").render(
        result=result,
        outcomes=balance_text.outcomes(result.outcomes),
        ratios=_histogram(counts[None], *(f"{end:.3g}" for end in np.exp(edges[[0, -1]]))),
        panels=panels,
        columns=len(order),
        tables=balance_text.tables(result.balance, result.distributions, result.shares),
        limit=balance_text.BALANCED,
        unbalanced=set(result.balance.index[result.balance["after"].abs() > balance_text.BALANCED]),
        reach=1.1 * max(0.2, result.balance.abs().max(axis=None)),
    )
    return page.encode(errors="backslashreplace")


def _histogram(heights: Array, low: str, high: str) -> dict[str, Any]:
    """Return a histogram's ends, and the points of an SVG line for each series, in a box of 100 by 100."""
    across = np.repeat(np.linspace(0, 100, heights.shape[1] + 1), 2)
    lines = np.pad(np.repeat(heights / heights.max(), 2, axis=1), [(0, 0), (1, 1)])
    outlines = [" ".join(f"{x:.1f},{100 - 97 * y:.1f}" for x, y in zip(across, line, strict=True)) for line in lines]
    return {"outlines": outlines, "low": low, "high": high}
