"""Target AUC of a classifier that is trained and tuned on importance-weighted source rows."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dre_bench.metrics.weighting import relative_weights
from dre_bench.protocol import Array, Metric, Outcome

GRIDS: Mapping[str, Mapping[str, Sequence[float]]] = {
    "logistic": {
        "l1_ratio": [tenth / 10 for tenth in range(11)],
        "C": [1e-4, 1e-3, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 5],
    },
    "lightgbm": {
        "reg_alpha": [0, 0.25, 0.5, 0.75, 1],
        "reg_lambda": [0, 1e-4, 1e-3, 0.01, 0.1, 0.5, 1, 2, 4],
        "num_leaves": [64, 248, 1024, 2048, 4096],
        "learning_rate": [0.01, 0.001],
        "colsample_bytree": [0.4, 0.8, 1],
    },
}
_FOLDS = 3
_ROOM = 128  # leaves


def target_auc(classifier: str, candidates: int | None) -> Metric:
    """Return the metric of target AUC for ``classifier``, which is ``"logistic"`` or ``"lightgbm"``.

    Tuning tries ``candidates`` random settings from the classifier's grid, or the whole grid if that is None.
    """
    title, requires = {
        "logistic": ("logistic regression", ("sklearn.linear_model",)),
        "lightgbm": ("LightGBM", ("lightgbm",)),
    }[classifier]
    score = partial(_target_auc, classifier, candidates)
    return Metric(f"auc_{classifier}", f"Target AUC, {title}", score, "higher", requires)


def tuned_classifier(
    classifier: str, candidates: int | None, rows: Array, labels: Array, weights: Array | None, seed: int
) -> Any:
    """Choose a classifier's settings by importance-weighted cross-validation, and refit it on all rows.

    With ``weights=None`` every row counts alike, which is the source-only baseline.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import ParameterGrid, ParameterSampler, StratifiedKFold

    def weights_of(part: Any) -> Array | None:
        return None if weights is None else weights[part]

    def fit(settings: dict[str, float], part: Any) -> Any:
        with warnings.catch_warnings():
            # Extreme weights slow the solver down. Such a fit competes as it stands.
            warnings.simplefilter("ignore", ConvergenceWarning)
            if settings.get("num_leaves", 0) > _ROOM:
                # LightGBM pays for leaves that it never grows. If no tree fills less room, the model is the same.
                model = fit({**settings, "num_leaves": _ROOM}, part)
                if model.predict(rows[part], pred_leaf=True).max() + 1 < _ROOM:
                    return model
            return _model(classifier, settings, seed).fit(rows[part], labels[part], sample_weight=weights_of(part))

    def weighted_auc(settings: dict[str, float]) -> float:
        scores = np.empty(len(rows))
        for train, test in StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(rows, labels):
            scores[test] = fit(settings, train).predict_proba(rows[test])[:, 1]
        return float(roc_auc_score(labels, scores, sample_weight=weights))

    grid = dict(GRIDS[classifier])
    search = ParameterGrid(grid) if candidates is None else ParameterSampler(grid, candidates, random_state=seed)
    return fit(max(search, key=weighted_auc), slice(None))


def _model(classifier: str, settings: dict[str, Any], seed: int) -> Any:
    if classifier == "lightgbm":
        from lightgbm import LGBMClassifier

        fixed = {"max_bin": 63, "n_jobs": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}
        return LGBMClassifier(**settings, **fixed, random_state=seed)
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(l1_ratio=settings["l1_ratio"], solver="saga", tol=1e-3, random_state=seed)
    # scikit-learn 1.10 replaces C with its inverse.
    return model.set_params(**{"alpha": 1 / settings["C"]} if hasattr(model, "alpha") else {"C": settings["C"]})


def _target_auc(classifier: str, candidates: int | None, outcome: Outcome) -> float:
    from sklearn.metrics import roc_auc_score
    from sklearn.preprocessing import StandardScaler

    labels, log_weights = outcome.draw.labels, outcome.log_ratio.denominator
    if labels is None:
        raise ValueError("This metric needs class labels, and the dataset gives none.")
    weights = relative_weights(log_weights)  # a mean of 1 keeps the penalties' meaning the same with and without them
    target, source = map(StandardScaler().fit(outcome.draw.test.denominator).transform, outcome.draw.test)
    model = tuned_classifier(classifier, candidates, source, labels.denominator, weights, outcome.seed)
    return float(roc_auc_score(labels.numerator, model.predict_proba(target)[:, 1]))
