"""``DensityRatio``: the density ratio as a scikit-learn estimator."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from dre_bench.common.holdout import logistic_losses, mean_and_error
from dre_bench.common.samples import require_unmasked
from dre_bench.common.sampling import Sampling
from dre_bench.plugins.components import Component, arguments_of
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, InputError, Sides, use
from dre_bench.reading.kinds import Kind, is_id, is_named_like_an_id, kind_of, repeats, unit_advice
from dre_bench.reading.limits import LEAST_ROWS, MOST_FEATURES, require_cells
from dre_bench.reading.loading import Spelling, as_frame
from dre_bench.reading.table import Remarks, Table
from dre_bench.weighting import fitting
from dre_bench.weighting.balance import diagnostics
from dre_bench.weighting.balance.alarms import alarms
from dre_bench.weighting.encoding.pair import Pair, encode
from dre_bench.weighting.encoding.roles import Names, among, as_names
from dre_bench.weighting.row_groups import columns_holding, group_numbers, groups_of_copies, labels_of_groups
from dre_bench.weighting.table_model import TableModel

_DEFAULT = BuiltIn("auto")


class DensityRatio(BaseEstimator):  # type: ignore[misc]
    """Estimate a density ratio from labelled rows, as a scikit-learn estimator.

    The ratio is the density of the rows where ``y`` is true (the numerator) over that of the other rows (the
    denominator). Every column of ``X`` is a feature, except free text, empty columns, columns that are named like an
    id, and a column that holds the ``groups``. A DataFrame may hold categories, dates and missing values. Unlike
    ``weights``, this does not cross-fit.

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
    warnings_ : list of str
        Reasons to distrust the ratio, such as a poor fit or poor overlap, as ``weights`` gives them. ``fit`` also
        issues each as a ``UserWarning``.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` was a DataFrame whose column names are all strings.
    """

    # With metadata routing, a search hands its groups to the fit as well as to its splitter.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the ratio. If either sample has under 10 rows, warn and use a ratio of 1 everywhere.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            The rows of both samples.
        y : array of shape (n_rows,)
            Two labels, which say which sample each row is from.
        sample_weight : array of shape (n_rows,), optional
            Sampling weights, finite and not negative. The method must support them.
        groups : array of shape (n_rows,) or (n_rows, n_labels), optional
            A label that is shared by dependent rows, such as those of one person. The method keeps each group whole
            when it holds rows out. Several columns make one group together, and a row without a label is on its own.

        Returns
        -------
        self
        """
        frame = self._frame(X, y, reset=True)
        labels = _labels(frame, y)
        chosen = self._numerator_among(np.unique(labels).tolist())
        is_numerator = labels == chosen
        weights = _row_weights(frame, sample_weight)
        group_labels = labels_of_groups(frame, groups)
        sides = [is_numerator & (weights > 0), ~is_numerator & (weights > 0)]
        if not all(side.any() for side in sides):
            raise InputError("y has only one class among the rows whose weight is not zero, and a ratio takes two.")
        spec = _DEFAULT if self.method is None else self.method
        method = fitting.method_for(spec, weighted=sample_weight is not None)
        seed = self._seed()

        pair = self._read(frame, sides, weights, group_labels, seed)
        if group_labels is None:
            rows = pair.sampling.units(pair.samples)  # a row's copies count once
            found = []
        else:
            rows = min(map(len, pair.samples))
            found = fitting.group_warnings(method, pair.sampling)
        if rows < LEAST_ROWS:
            constant = fitting.method_for("constant", weighted=False)
            fit = fitting.fit_samples(constant, pair.samples, Sampling(), seed)
            found = [f"With under {LEAST_ROWS} rows on a side, the ratio is 1 everywhere."]
        else:
            fit = fitting.fit_samples(method, pair.samples, pair.sampling, seed)
            found += _warnings_on(fit, method, pair, seed)

        self.model_ = TableModel(pair.encoding.without_private_labels(), fit.model, fit.ceiling, pair.order)
        self.numerator_label_ = chosen
        self.warnings_ = found
        self._sizes = (weights[sides[0]].sum(), weights[sides[1]].sum())
        for warning in found:
            warnings.warn(warning, stacklevel=2)
        return self

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        return fitting.checked_seed(self.random_state)

    def _read(
        self, frame: pd.DataFrame, sides: list[np.ndarray], weights: Array, group_labels: pd.DataFrame | None, seed: int
    ) -> Pair:
        """Encode the rows of each of the ``sides``, which are masks."""
        remarks = Remarks()
        table = Spelling().load(frame, "X")
        tables = [table.keep(side) for side in sides]
        kinds = self._features(table, tables, columns_holding(frame, group_labels), remarks)
        samples, encoding, codes = encode(tables, kinds, for_weights=True, seed=seed, remarks=remarks)
        for warning in remarks.warnings:
            remarks.note(warning)

        row_weights = Sides(weights[sides[0]], weights[sides[1]])
        is_weighted = any(np.ptp(side) > 0 for side in row_weights)
        if group_labels is None:
            groups = groups_of_copies(samples)
        else:
            numbers = group_numbers(group_labels)
            groups = numbers[sides[0]], numbers[sides[1]]
        return Pair(
            samples=samples,
            sampling=Sampling(weights=row_weights if is_weighted else None, groups=groups),
            encoding=encoding,
            codes=codes,
            order=tuple(kinds),
            usable=np.ones(len(samples.denominator), bool),
            weightless=table.keep(np.zeros(len(table), bool)),
            ids=pd.DataFrame(),
            remarks=remarks,
            outcomes={},
            population=1.0,
        )

    def _features(self, table: Table, sides: list[Table], grouping: list[str], remarks: Remarks) -> dict[str, Kind]:
        """Choose the feature columns, and return the kind of each. Those in ``grouping`` hold the groups."""
        categorical = as_names(self.categorical)
        for name in categorical:
            table.require(name)
        kinds: dict[str, Kind] = {}
        for name in table.names.values():
            if among(name, grouping):
                remarks.note(f"Column {name!r} holds the groups, and is set aside.")
            elif among(name, categorical):
                kinds[name] = "category"
            elif is_named_like_an_id(name) and is_id(name, sides):
                remarks.note(f"Column {name!r} is an id, and is set aside. If it holds codes, name it in categorical.")
                if not grouping and any(repeats(side, name) for side in sides):
                    remarks.note(f"The id {name!r} repeats. If such rows belong together, pass it to fit as groups.")
            else:
                kind = kind_of(name, sides)
                if kind in ("free text", "empty"):
                    remarks.note(f"Column {name!r} is {kind}, and is set aside.{unit_advice(name, sides)}")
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


def _warnings_on(fit: fitting.Fit, method: Component, pair: Pair, seed: int) -> list[str]:
    """Check the ratios of the fitted rows, as ``weights`` checks its own."""
    with np.errstate(over="ignore"):
        ratio = np.exp(fit.log_ratio)
    if not 0 < ratio.sum() < np.inf:
        return [f"Poor overlap or a poor fit: {method.name} gave ratios that are all 0, or not finite."]

    def held_out() -> Sides:
        """Score each half of the rows by a fit to the other, since ``fit`` has seen them all."""
        if method.traits.in_sample:
            return fitting.held_out_scores(method, fit, pair, seed)
        try:
            return fitting.fit_samples(method, pair.samples, pair.sampling, seed, folds=2).scores
        except InputError:  # the method cannot be fitted to half the rows, so there is no evidence
            return Sides(*map(np.zeros_like, fit.scores))

    balance = diagnostics.balance(pair, ratio)
    return alarms(pair, ratio, fit.scores, held_out, balance) + fitting.fit_warnings(fit)
