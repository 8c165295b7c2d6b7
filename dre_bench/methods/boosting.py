from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from dre_bench.common.classifiers import fit_classifier, labelled, row_weights
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import LogRatio, WeightedMethod, draw_seed
from dre_bench.methods.shared.trees import Trees
from dre_bench.protocol import Count, Positive, SearchSpace, Sides

_LEAF_ROWS = 20  # scikit-learn's default


@dataclass(frozen=True, kw_only=True)
class Boosting(WeightedMethod):
    """Gradient-boosted trees as a classifier, stopped early on a fifth of the rows."""

    learning_rate: Positive = 0.1
    leaves: Annotated[int, Ge(2)] = 6
    rounds: Count = 500
    patience: Count = 10

    revision = 1
    requires: ClassVar[tuple[str, ...]] = ("sklearn.ensemble",)
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": [0.03, 0.1, 0.3],
        "leaves": [2, 3, 6, 12, 31],
        "patience": [10, 30],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        from sklearn.ensemble import HistGradientBoostingClassifier

        # Rows that are near copies of each other count for less, or a leaf could hold just two or three groups.
        inflation = max(sampling.design_effects(samples))
        fewer_rows = min(map(len, samples))
        leaf = min(_LEAF_ROWS * inflation, fewer_rows / 3)
        classifier = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=max(round(leaf), _LEAF_ROWS),
            max_iter=self.rounds,
            max_bins=63,
            l2_regularization=1.0,
            early_stopping=True,
            n_iter_no_change=self.patience,
            tol=1e-4,
            random_state=draw_seed(rng),
        )
        folds = Folds.up_to(samples, 5, rng, sampling)
        train, held_out = folds.split(0)
        train_weights, held_weights = (part.weights for part in folds.sampling_of(0))
        rows, labels = labelled(held_out)
        validation = {"X_val": rows, "y_val": labels, "sample_weight_val": row_weights(held_weights)}
        log_prior_odds = fit_classifier(classifier, train, train_weights, **validation)
        validated = Trees.of(classifier, log_prior_odds)
        # The last rounds made the held-out loss worse, so refit, on all rows, without them.
        rounds = max(1, int(np.argmax(classifier.validation_score_)))
        classifier.set_params(max_iter=rounds, early_stopping=False)
        log_prior_odds = fit_classifier(classifier, samples, sampling.weights)
        trees = Trees.of(classifier, log_prior_odds)
        if trees.is_flat:  # all rows of shuffled pairs have identical margins, so no first split gains anything
            trees = replace(validated, nodes=validated.nodes[:rounds])
        return LogRatio(trees, {"rounds": rounds})
