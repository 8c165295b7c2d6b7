"""The tables of ``real_table``, each with its rule of selection."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.datasets.shared.pools import packaged_file
from dre_bench.protocol import Array

_LEAST_CHANCE = 0.03  # so that the numerator has rows of every sort


def _diamonds_logit(rows: pd.DataFrame) -> Array:
    size = np.log(rows["carat"] / 0.7)
    is_ideal = rows["cut"] == "Ideal"
    is_tinted = rows["color"].isin(["H", "I", "J"])
    odd_depth = (rows["depth"] - 61.8).abs()
    return np.asarray(np.where(is_ideal, 2.5, 0.8) * size + 0.9 * is_ideal - 1.0 * is_tinted - 0.5 * odd_depth)


def _txhousing_logit(rows: pd.DataFrame) -> Array:
    size = np.log(rows["sales"] / 200)
    summer = np.cos(2 * np.pi * (rows["month"] - 7) / 12)
    is_slump = rows["year"].between(2008, 2011)
    return np.asarray(0.7 * size + 0.9 * summer - 1.3 * is_slump - 0.1 * (rows["inventory"] - 6) - 0.2)


def _fair_logit(rows: pd.DataFrame) -> Array:
    happiness = rows["rate_marriage"] - 4
    faith = rows["religious"] - 2.5
    is_professional = rows["occupation"].isin([4, 6])
    from_thirty = (rows["age"] - 30).abs()
    return np.asarray(0.7 * happiness + 0.6 * happiness * faith + 1.2 * is_professional - 0.15 * from_thirty + 0.1)


class _Source(NamedTuple):
    package: str
    file: str
    logit: Callable[[pd.DataFrame], Array]  # of a row's chance of joining the numerator
    categories: list[str]


_SOURCES = {
    "diamonds": _Source("plotnine", "data/diamonds.csv", _diamonds_logit, ["cut", "color", "clarity"]),
    "txhousing": _Source("plotnine", "data/txhousing.csv", _txhousing_logit, ["city"]),
    "fair": _Source("statsmodels", "datasets/fair/fair.csv", _fair_logit, ["occupation", "occupation_husb"]),
}


@cache
def features_and_chances(name: str) -> tuple[Array, Array]:
    """Return a table's complete and distinct rows, with categories as indicators, and each row's chance."""
    source = _SOURCES[name]
    table = pd.read_csv(packaged_file(name, source.package, source.file))
    rows = table.dropna().drop_duplicates()
    features = pd.get_dummies(rows, columns=source.categories).to_numpy(np.float64)
    chances = _LEAST_CHANCE + (1 - _LEAST_CHANCE) / (1 + np.exp(-source.logit(rows)))
    return np.ascontiguousarray(features), chances
