from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge

from dre_bench.common.classifiers import fit_classifier, labelled, row_weights
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Groups, Sampling, false_pairs
from dre_bench.methods.shared.base import LogRatio, WeightedMethod, draw_seed
from dre_bench.methods.shared.ceiling import Blend
from dre_bench.methods.shared.designed import PAIRED
from dre_bench.methods.shared.trees import Trees
from dre_bench.protocol import Array, Count, Positive, SearchSpace, Sides, Traits, later

_LEAF_ROWS = 20  # scikit-learn's default
_FOLDS = 5
_PAIRED_MODELS = 3
_MOST_FALSE_PAIRS = 40_000  # unless there are more true ones


@dataclass(frozen=True, kw_only=True)
class Boosting(WeightedMethod):
    """Gradient-boosted trees as a classifier, stopped early on a fifth of the rows."""

    learning_rate: Positive = 0.1
    leaves: Annotated[int, Ge(2)] = 6
    rounds: Count = 500
    patience: Count = 10
    pairings: Annotated[int, Ge(0)] = later(0, default=10)  # false pairs for each true one; 0 ignores the split

    revision = 1
    designed_on = PAIRED
    requires: ClassVar[tuple[str, ...]] = ("sklearn.ensemble",)
    method_family = "classifier"
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": [0.03, 0.1, 0.3],
        "leaves": [2, 3, 6, 12, 31],
        "patience": [10, 30],
    }

    @property
    def traits(self) -> Traits:
        traits = Traits.read(self)
        # A wrapper that is told the split cuts other folds, so without pairings it must not be.
        return traits if self.pairings else replace(traits, keywords=traits.keywords - {"split"})

    def fit(
        self,
        numerator: Array,
        denominator: Array,
        *,
        seed: int,
        sample_weights: Sides | None = None,
        groups: Groups | None = None,
        split: int | None = None,
    ) -> LogRatio:
        return self.fit_sampled(Sides(numerator, denominator), seed, Sampling(sample_weights, groups, split))

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        # Sampling weights do not say what a new pair should weigh, and a fold needs two pairs to make a false one.
        can_pair = sampling.weights is None and sampling.units(samples) >= 2 * _FOLDS
        if self.pairings and sampling.split and can_pair:
            return self._fit_pairs(samples, sampling.split, rng, sampling)
        return self._fit_as_given(samples, rng, sampling._replace(split=None))

    def _fit_as_given(self, samples: Sides, rng: np.random.Generator, sampling: Sampling) -> LogRatio:
        classifier = self._classifier(_leaf_rows(samples, sampling), rng)
        folds = Folds.up_to(samples, _FOLDS, rng, sampling)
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

    def _fit_pairs(self, samples: Sides, split: int, rng: np.random.Generator, sampling: Sampling) -> LogRatio:
        """Average several models, each with its own held-out pairs and its own false ones."""
        # A tree says nothing of pairs until it has split both variables, and the first trees find them by chance.
        larger = replace(self, leaves=4 * self.leaves, learning_rate=2 * self.learning_rate, patience=2 * self.patience)
        affordable = max(1, _MOST_FALSE_PAIRS // len(samples.numerator))
        pairings = min(self.pairings, affordable)
        leaf_rows = _leaf_rows(samples, sampling)
        folds = Folds(samples, _FOLDS, rng, sampling)
        models = []
        rounds = []
        for fold in range(_PAIRED_MODELS):
            # Pairs are made within each part, so that no half of a held-out pair is among the rows that trees grow on.
            true_pairs = [part.numerator for part in folds.split(fold)]
            train, held_out = (Sides(true, false_pairs(true, split, pairings, rng)) for true in true_pairs)
            classifier = larger._classifier(leaf_rows, rng, tolerance=1e-5)
            rows, labels = labelled(held_out)
            log_prior_odds = fit_classifier(classifier, train, X_val=rows, y_val=labels)
            trees = Trees.of(classifier, log_prior_odds)
            best = int(np.argmax(classifier.validation_score_))
            models.append(LogRatio(replace(trees, nodes=trees.nodes[:best])))
            rounds.append(best)
        return LogRatio(Blend.mean(models), {"rounds": round(np.mean(rounds)), "pairings": pairings})

    def _classifier(self, leaf_rows: int, rng: np.random.Generator, tolerance: float = 1e-4) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=leaf_rows,
            max_iter=self.rounds,
            max_bins=63,
            l2_regularization=1.0,
            early_stopping=True,
            n_iter_no_change=self.patience,
            tol=tolerance,
            random_state=draw_seed(rng),
        )


def _leaf_rows(samples: Sides, sampling: Sampling) -> int:
    """Return the fewest rows in a leaf.

    Rows that are near copies of each other count for less, or a leaf could hold just two or three groups.
    """
    inflation = max(sampling.design_effects(samples))
    fewer_rows = min(map(len, samples))
    leaf = min(_LEAF_ROWS * inflation, fewer_rows / 3)
    return max(round(leaf), _LEAF_ROWS)
