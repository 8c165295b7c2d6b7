"""``DensityRatio``: the density ratio as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from dre_bench.common.holdout import logistic_losses, mean_and_error
from dre_bench.common.samples import require_unmasked
from dre_bench.common.sampling import Sampling
from dre_bench.plugins.components import arguments_of
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, InputError, Sides, use
from dre_bench.reading.kinds import Kind, is_id, is_named_like_an_id, kind_of, repeats
from dre_bench.reading.limits import LEAST_ROWS, MOST_FEATURES, require_cells
from dre_bench.reading.loading import Spelling, as_frame
from dre_bench.reading.table import Remarks, Table
from dre_bench.weighting import fitting
from dre_bench.weighting.encoding.pair import encode
from dre_bench.weighting.encoding.roles import Names, among, as_names
from dre_bench.weighting.table_model import TableModel

_DEFAULT = BuiltIn("auto")


class DensityRatio(BaseEstimator):  # type: ignore[misc]
    """Estimate a density ratio from labelled rows, as a scikit-learn estimator.

    The ratio is the density of the rows where ``y`` is true (the numerator) over that of the other rows (the
    denominator). Every column of ``X`` is a feature, except free text, empty columns, and ids that never repeat
    within a sample. A DataFrame may hold categories, dates and missing values. Unlike ``weights``, this does not
    cross-fit.

    Parameters
    ----------
    method : str, result of ``use``, or object, optional
        The estimator; the built-in ``auto`` by default. In ``set_params`` or a grid search, ``method__NAME``
        sets one of its parameters.
    categorical : str or sequence of str, optional
        Columns whose numbers are codes for categories.
    numerator_label : object, optional
        The value of ``y`` on the numerator's rows. By default it is the greater of the two labels, with a warning
        unless they are False and True, 0 and 1, or -1 and 1.
    random_state : int or None, default=0
        The seed of the fit. None draws a new one each time.

    Attributes
    ----------
    model_ : TableModel
        The fitted ratio.
    numerator_label_ : object
        The label that was taken as the numerator's.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` was a DataFrame whose column names are all strings.
    """

    # Defaults for older pickles, which lack these attributes.
    numerator_label: Any = None
    _sizes: tuple[float, float] | None = None

    def __init__(
        self, method: Any = None, *, categorical: Names = (), numerator_label: Any = None, random_state: int | None = 0
    ) -> None:
        self.method = method
        self.categorical = categorical
        self.numerator_label = numerator_label
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set parameters and return the estimator. ``method__NAME`` works even if ``method`` is only a name."""
        method = params.get("method", self.method)
        if method is None:
            method = _DEFAULT
        inner = {key: value for key, value in params.items() if key.startswith("method__")}
        if inner and not hasattr(method, "set_params"):
            spec = as_spec(method)
            if not isinstance(spec.target, str | type):
                spec = use(type(method), **arguments_of(method))
            params = {key: value for key, value in params.items() if key not in inner}
            settings = {key.removeprefix("method__"): value for key, value in inner.items()}
            params["method"] = use(spec, **settings)
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the ratio. If either sample has under 10 rows, warn and use a ratio of 1 everywhere.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            The rows of both samples.
        y : array of shape (n_rows,)
            Two labels, which say which sample each row is from.
        sample_weight : array of shape (n_rows,), optional
            Sampling weights, finite and not negative. The method must support them.

        Returns
        -------
        self
        """
        frame = self._frame(X, y, reset=True)
        labels = _labels(frame, y)
        chosen = self._numerator_among(np.unique(labels).tolist())
        is_numerator = labels == chosen
        weights = _row_weights(frame, sample_weight)
        sides = [is_numerator & (weights > 0), ~is_numerator & (weights > 0)]
        if not all(side.any() for side in sides):
            raise InputError("y has only one class among the rows whose weight is not zero, and a ratio takes two.")
        spec = _DEFAULT if self.method is None else self.method
        method = fitting.method_for(spec, weighted=sample_weight is not None)
        seed = self._seed()

        remarks = Remarks()
        table = Spelling().load(frame, "X")
        tables = [table.keep(side) for side in sides]
        kinds = self._features(table, tables, remarks)
        samples, encoding, _ = encode(tables, kinds, for_weights=True, seed=seed, remarks=remarks)
        for warning in remarks.warnings:
            remarks.note(warning)
        row_weights = Sides(*(weights[side] for side in sides))
        if "sample_weights" in method.traits.keywords:
            samples, row_weights = _without_copies(samples, row_weights)
        is_weighted = any(np.ptp(side) > 0 for side in row_weights)
        sampling = Sampling(weights=row_weights if is_weighted else None)
        if min(map(len, samples)) < LEAST_ROWS:
            warnings.warn(f"With under {LEAST_ROWS} rows on a side, the ratio is 1 everywhere.", stacklevel=2)
            method = fitting.method_for("constant", weighted=False)
            sampling = Sampling()
        fit = fitting.fit_samples(method, samples, sampling, seed)
        self.model_ = TableModel(encoding.without_private_labels(), fit.model, fit.ceiling, tuple(kinds))
        self.numerator_label_ = chosen
        self._sizes = (weights[sides[0]].sum(), weights[sides[1]].sum())
        return self

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        return fitting.checked_seed(self.random_state)

    def _features(self, table: Table, sides: list[Table], remarks: Remarks) -> dict[str, Kind]:
        """Choose the feature columns, and return the kind of each."""
        categorical = as_names(self.categorical)
        for name in categorical:
            table.require(name)
        kinds: dict[str, Kind] = {}
        for name in table.names.values():
            kind = "category" if among(name, categorical) else kind_of(name, sides)
            is_unique = is_named_like_an_id(name) and not any(repeats(side, name) for side in sides)
            if kind in ("free text", "empty") or (is_unique and is_id(name, sides)):
                reason = "an id" if is_unique else kind
                remarks.note(f"Column {name!r} is {reason}, and is set aside.")
            else:
                kinds[name] = kind
        if not kinds:
            raise InputError("No column is left to use as a feature.")
        return kinds

    def _numerator_among(self, classes: list[Any]) -> Any:
        if len(classes) != 2:
            found = f"it has {len(classes)} class(es). To cross-validate, take cv=StratifiedKFold()."
            raise InputError(f"y must be true on numerator rows and false on the others, and {found}")
        if self.numerator_label is not None:
            if self.numerator_label not in classes:
                raise InputError(f"numerator_label is {self.numerator_label!r}, and y holds only {classes}.")
            return self.numerator_label
        if classes not in ([0, 1], [-1, 1]):
            message = f"The rows labelled {classes[1]!r} are taken as the numerator. Say which is with numerator_label."
            warnings.warn(message, stacklevel=3)
        return classes[1]

    def predict(self, X: Any) -> Array:
        """Return the estimated ratio at each row.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            Rows with the same columns as in ``fit``.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_is_fitted(self)
        return self.model_.ratio(self._frame(X, "no_validation", reset=False))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return minus the logistic loss, with the two samples weighted equally.

        Parameters
        ----------
        X, y, sample_weight
            As in ``fit``.

        Returns
        -------
        float
            Higher is better. A ratio of 1 everywhere scores -log 2.
        """
        check_is_fitted(self)
        frame = self._frame(X, "no_validation", reset=False)
        labels = _labels(frame, y)
        log_ratio = self.model_.log_ratio(frame)
        weights = _row_weights(frame, sample_weight)
        numerator_label = getattr(self, "numerator_label_", np.unique(labels)[-1])  # an older pickle has none
        is_numerator = labels == numerator_label
        losses = logistic_losses(Sides(log_ratio[is_numerator], log_ratio[~is_numerator]))
        if is_numerator.all():
            return self._score_of_one_side(losses.numerator, weights, side=0)
        if not is_numerator.any():
            return self._score_of_one_side(losses.denominator, weights, side=1)
        sampling = Sampling(weights=Sides(weights[is_numerator], weights[~is_numerator]))
        loss, _ = mean_and_error(losses, sampling)
        return -loss

    def _score_of_one_side(self, losses: Array, weights: Array, side: int) -> float:
        """Score a fold that holds one sample only, as an unshuffled one may.

        Its gain on a ratio of 1 is scaled so that both samples count equally over all folds.
        """
        fitted_sizes = self._sizes or (1, 1)
        share_of_side = (fitted_sizes[side] + weights.sum()) / (sum(fitted_sizes) + weights.sum())
        gain = np.log(2) - np.average(losses, weights=weights)
        return float(gain / (2 * share_of_side) - np.log(2))

    def _frame(self, X: Any, y: Any, *, reset: bool) -> pd.DataFrame:
        require_unmasked(X, "X")
        if hasattr(X, "toarray"):  # sparse
            require_cells("As a dense table, X", X.shape[0], X.shape[-1], MOST_FEATURES)
            X = X.toarray()
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=None, ensure_all_finite="allow-nan", estimator=self)
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return as_frame(X, "X").set_axis(list(map(str, names)), axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _labels(frame: pd.DataFrame, y: Any) -> np.ndarray:
    require_unmasked(y, "y")
    labels = column_or_1d(y, warn=True)
    check_consistent_length(frame, labels)
    check_classification_targets(labels)
    return np.asarray(labels)


def _row_weights(frame: pd.DataFrame, sample_weight: Any) -> Array:
    if sample_weight is None:
        return np.ones(len(frame))
    require_unmasked(sample_weight, "sample_weight")
    weights = np.array(sample_weight, np.float64)
    if weights.shape != (len(frame),):
        raise InputError(f"sample_weight must have shape ({len(frame)},), not {weights.shape}.")
    is_valid = (weights >= 0) & (weights < np.inf)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise InputError(f"sample_weight is {weights[row]} in row {row + 1}; it must be finite and not negative.")
    return weights


def _without_copies(samples: Sides, weights: Sides) -> tuple[Sides, Sides]:
    """Merge identical rows and add up their weights, so that no copy of a training row lands in a held-out fold.

    If a row occurs in both samples, the data are taken to be discrete. Rows then repeat by chance, and are not merged.
    """
    distinct = [np.unique(side, axis=0, return_inverse=True) for side in samples]
    rows = Sides(*(side for side, _ in distinct))
    if len(np.unique(np.concatenate(rows), axis=0)) < sum(map(len, rows)):
        return samples, weights
    # In NumPy 2.0.0 the inverse has the shape (rows, 1).
    totals = (np.bincount(copies.ravel(), side) for (_, copies), side in zip(distinct, weights, strict=True))
    return rows, Sides(*(side.astype(np.float64) for side in totals))
