"""Render the diagnostics of a set of weights as one self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dre_bench.common.pages import templates
from dre_bench.protocol import Array
from dre_bench.weighting.balance.balance_text import tables
from dre_bench.weighting.encoding.columns import Number

_MOST_PANELS, _MOST_BARS = 60, 10


class Histogram(NamedTuple):
    shares: Array  # (3, bins): the numerator, and the denominator before and after
    low: str
    high: str

    @property
    def outlines(self) -> list[str]:
        """The points of an SVG line for each series, in a box of 100 by 100."""
        across = np.repeat(np.linspace(0, 100, self.shares.shape[1] + 1), 2)
        heights = np.pad(np.repeat(self.shares / self.shares.max(), 2, axis=1), [(0, 0), (1, 1)])
        return [" ".join(f"{x:.1f},{100 - 97 * y:.1f}" for x, y in zip(across, line, strict=True)) for line in heights]


def balance_page(result: Any, plot: bytes, histograms: Mapping[str, Histogram], order: Sequence[str]) -> bytes:
    """Render the page for a ``result`` of ``weights``. ``order`` lists the columns, the most different first."""
    panels = []
    for name in order[:_MOST_PANELS]:
        shares = result.shares[result.shares.index.get_level_values(0) == name].droplevel(0)
        if name in histograms:
            shares = shares[shares.index == Number.missing_name]  # a histogram cannot show missing values
        largest = shares.loc[shares.max(axis=1).nlargest(_MOST_BARS).index]
        bars = [(label, values) for label, *values in largest.itertuples()]
        panel = {"name": name, "histogram": histograms.get(name), "bars": bars, "unseen": len(shares) - len(bars)}
        panels.append(panel | {"longest": 1 if name in histograms else largest.to_numpy().max()})
    return (
        templates.get_template("weighting/balance/balance.html.jinja")
        .render(
            result=result,
            plot=base64.b64encode(plot).decode(),
            panels=panels,
            columns=len(order),
            tables=tables(result.balance, result.distributions, result.shares),
        )
        .encode()
    )
