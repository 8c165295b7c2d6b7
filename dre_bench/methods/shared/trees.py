"""Boosted trees as arrays, so that a fitted model outlives the version of scikit-learn that grew it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dre_bench.protocol import Array

_FIELDS = ("is_leaf", "value", "feature_idx", "num_threshold", "left", "right")


@dataclass(frozen=True)
class Trees:
    nodes: list[Array]  # for each tree, (nodes, _FIELDS); a node comes before its children
    intercept: float

    @classmethod
    def of(cls, classifier: Any, log_prior_odds: float) -> Self:
        """Copy the trees of a fitted ``HistGradientBoostingClassifier``, which only its private attributes hold."""
        trees = [predictor.nodes for (predictor,) in classifier._predictors]
        nodes = [np.column_stack([tree[field] for field in _FIELDS]).astype(np.float64) for tree in trees]
        return cls(nodes, classifier._baseline_prediction.item() - log_prior_odds)

    @property
    def is_flat(self) -> bool:
        return all(len(tree) == 1 for tree in self.nodes)

    def __call__(self, x: Array) -> Array:
        columns = np.ascontiguousarray(x.T)
        total = np.full(len(x), self.intercept)
        for tree in self.nodes:
            total += _predict(tree.tolist(), columns)
        return total


def _predict(nodes: list[list[float]], columns: Array) -> Any:
    """Return one tree's value for every row. Working up from the leaves lets each node handle all rows at once."""
    values: dict[float, Any] = {}
    for node in reversed(range(len(nodes))):
        is_leaf, value, column, threshold, left, right = nodes[node]
        if is_leaf:
            values[node] = value
        else:
            goes_left = columns[int(column)] <= threshold
            values[node] = np.where(goes_left, values.pop(left), values.pop(right))
    return values[0]
