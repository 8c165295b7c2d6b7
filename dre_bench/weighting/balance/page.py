"""Render the diagnostics of a set of weights as one self-contained HTML page."""

from typing import Any

import numpy as np

from dre_bench.common.pages import templates
from dre_bench.protocol import Array
from dre_bench.weighting.balance import balance_text
from dre_bench.weighting.balance.diagnostics import Balance, chance_error
from dre_bench.weighting.encoding.columns import Number
from dre_bench.weighting.encoding.pair import Pair

_MOST_PANELS = 60
_MOST_BARS = 10
_LEAST_RATIO = 1e-4  # of the largest; smaller ones join the first bar


def balance_page(result: Any, pair: Pair, balance: Balance, ratio: Array, *, target: str, source: str) -> bytes:
    """Render the page for a ``result`` of ``weights``. ``target`` and ``source`` name the two tables."""
    order = balance.distances("before", chance_error(pair)).sort_values(ascending=False).index
    counts, edges = np.histogram(np.log(ratio.clip(_LEAST_RATIO * ratio.max())), 30)
    low, high = np.exp(edges[[0, -1]])
    is_trimmed = ratio.min() < _LEAST_RATIO * ratio.max()
    after = result.balance["after"].abs()
    page = templates.get_template("weighting/balance/balance.html.jinja").render(
        result=result,
        target=target,
        source=source,
        outcomes=balance_text.outcomes(result.outcomes),
        ratios=_histogram(counts[None], f"{low:.3g} or less" if is_trimmed else f"{low:.3g}", f"{high:.3g}"),
        panels=[_panel(name, pair, balance) for name in order[:_MOST_PANELS]],
        columns=len(order),
        tables=balance_text.tables(result.balance, result.distributions, result.shares),
        limit=balance_text.BALANCED,
        unbalanced=set(after.index[after > balance_text.BALANCED]),
        reach=1.1 * max(0.2, result.balance.abs().max(axis=None)),
    )
    return page.encode(errors="backslashreplace")


def _panel(name: str, pair: Pair, balance: Balance) -> dict[str, Any]:
    """Return one column's histogram, if it is a number, and bars for its commonest values."""
    index = pair.names.index(name)
    column = pair.encoding.columns[index]
    panel: dict[str, Any] = {"name": name}
    shares = balance.shares[balance.shares.index.get_level_values(0) == name].droplevel(0)
    if isinstance(column, Number) and name in balance.histograms:
        edges, heights = balance.histograms[name]
        values = np.concatenate([side[:, pair.encoding.spans[index].start] for side in pair.samples])
        low = column.spell(edges[0], 3)
        high = column.spell(edges[-1], 3)
        panel |= _histogram(
            heights,
            low=f"{low} or less" if values.min() < edges[0] else low,
            high=f"{high} or more" if values.max() > edges[-1] else high,
        )
        shares = shares[shares.index == Number.missing_name]  # a histogram cannot show missing values
    largest = shares.loc[shares.max(axis=1).nlargest(_MOST_BARS).index]
    panel["bars"] = list(largest.itertuples())
    panel["unseen"] = len(shares) - len(largest)
    panel["longest"] = 1 if "outlines" in panel else largest.to_numpy().max()
    return panel


def _histogram(heights: Array, low: str, high: str) -> dict[str, Any]:
    """Return a histogram's ends, and the points of an SVG line for each series, in a box of 100 by 100."""
    across = np.repeat(np.linspace(0, 100, heights.shape[1] + 1), 2)
    lines = np.pad(np.repeat(heights / heights.max(), 2, axis=1), [(0, 0), (1, 1)])
    outlines = [" ".join(f"{x:.1f},{100 - 97 * y:.1f}" for x, y in zip(across, line, strict=True)) for line in lines]
    return {"outlines": outlines, "low": low, "high": high}
