"""Boosted trees as arrays, so that a fitted model outlives the version of scikit-learn that grew it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dre_bench.common.classifiers import labelled
from dre_bench.common.threads import one_thread
from dre_bench.protocol import Array, Sides

_FIELDS = ("is_leaf", "value", "feature_idx", "num_threshold", "left", "right")
_BINS = 255  # the most that scikit-learn keeps apart
_ROWS_FOR_BINS = 50_000  # a side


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

    @property
    def columns(self) -> set[int]:
        """The columns that any tree splits."""
        return {int(column) for tree in self.nodes for is_leaf, _, column, *_ in tree if not is_leaf}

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


@dataclass(frozen=True)
class Bins:
    """Each column's quantiles. Trees fit much sooner to the bins' numbers, since weighted quantiles are slow."""

    edges: list[Array]

    @classmethod
    def of(cls, samples: Sides) -> Self:
        rows = np.concatenate([side[:: 1 + len(side) // _ROWS_FOR_BINS] for side in samples])
        return cls([_edges(column) for column in rows.T])

    def both(self, samples: Sides) -> Sides:
        """Replace each value by the number of its bin."""
        by_column = (list(map(np.searchsorted, self.edges, side.T)) for side in samples)
        return Sides(*(np.array(columns, np.float64).T for columns in by_column))

    def on_values(self, trees: Trees) -> Trees:
        """Turn trees that were fitted to the bins' numbers into trees on the values themselves."""
        converted = [tree.copy() for tree in trees.nodes]
        for node in (node for tree in converted for node in tree):
            is_leaf, _, column, threshold, _, _ = node
            if not is_leaf and np.isfinite(threshold):
                node[_FIELDS.index("num_threshold")] = self.edges[int(column)][int(threshold)]
        return Trees(converted, trees.intercept)


def _edges(column: Array) -> Array:
    """Return the upper end of each of a column's bins but the last, halfway to the next value."""
    distinct = np.unique(column)
    halfway = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= _BINS:
        return np.asarray(halfway)
    tops = np.quantile(column, np.arange(1, _BINS) / _BINS, method="lower")
    positions = np.unique(np.searchsorted(distinct, tops))
    return np.asarray(halfway[positions[positions < len(halfway)]])


def grow_patiently(
    train: Sides,
    train_weights: Sides,
    held_out: Sides,
    held_weights: Sides,
    *,
    leaf_rows: int,
    rounds: int,
    patience: int,
) -> tuple[Trees, Array]:
    """Boost small trees on weighted rows. Return them, and their held-out score before the first round and after each.

    Stopping has no tolerance, since a peak that holds 1% of the rows gains less than any fixed one in each round.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    classifier = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_leaf_nodes=6,
        min_samples_leaf=leaf_rows,
        l2_regularization=20.0,
        max_iter=rounds,
        early_stopping=True,
        n_iter_no_change=patience,
        tol=0,
        random_state=0,
    )
    held_rows, held_labels = labelled(held_out)
    validation = {"X_val": held_rows, "y_val": held_labels, "sample_weight_val": np.concatenate(held_weights)}
    with one_thread(sum(side.size for side in train)):
        classifier.fit(*labelled(train), sample_weight=np.concatenate(train_weights), **validation)
    return Trees.of(classifier, log_prior_odds=0.0), classifier.validation_score_
