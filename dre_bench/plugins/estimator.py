"""What ``make_method`` returns: wrappers that check a method's inputs and outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dre_bench.common.fitting import fit_each, log_ratio_of, mapping_of, ratio_of
from dre_bench.common.samples import Columns, as_matrix, as_sampling, as_sides
from dre_bench.plugins.sources import portable
from dre_bench.protocol import Array, Fitted, Method


@dataclass(frozen=True)
class Model:
    """A fitted density ratio.

    Its methods take an array of shape (rows, columns) or a frame. If the model was fitted to frames, a frame's columns
    are matched by name.
    """

    _fitted: Fitted
    _width: int
    _columns: Columns = None

    def ratio(self, x: Any) -> Array:
        """Return the ratio at each row of ``x``, as non-negative float64 of shape (rows,)."""
        return ratio_of(self._fitted, self._rows(x))

    def log_ratio(self, x: Any) -> Array:
        """Return the log ratio at each row of ``x``, as float64 of shape (rows,). It is -inf where the ratio is 0."""
        return log_ratio_of(self._fitted, self._rows(x))

    @property
    def details(self) -> Mapping[str, Any]:
        """What the method chose for itself, such as a bandwidth or an epoch."""
        return mapping_of(self._fitted, "details")

    @property
    def history(self) -> Mapping[str, Array]:
        """Values that the method recorded at each training step, by name. Empty if it recorded none."""
        return mapping_of(self._fitted, "history")

    def __reduce__(self) -> tuple[Any, ...]:
        return portable(self)

    def _rows(self, x: Any) -> Array:
        return as_matrix(x, "the query", columns=self._columns, width=self._width)


@dataclass(frozen=True)
class Estimator:
    """A method that is ready to fit. ``make_method`` makes one."""

    _method: Method

    def fit(
        self,
        numerator: Any,
        denominator: Any,
        *,
        seed: int = 0,
        sample_weights: Any = None,
        groups: Any = None,
        split: int | None = None,
    ) -> Model:
        """Estimate the numerator's density divided by the denominator's.

        Parameters
        ----------
        numerator, denominator : array-like or DataFrame of shape (rows, columns)
            The two samples: finite numbers, with at least 2 rows each. A flat array is one column.
        seed : int, default 0
            Seeds every random choice of the fit.
        sample_weights : pair of array-like, optional
            A positive sampling weight for each row of the numerator, and of the denominator.
        groups : pair of array-like, optional
            A label for each row of each sample. Rows that share one stay together when rows are held out.
        split : int, optional
            For paired data, the number of leading columns that make up the first variable.

        Returns
        -------
        Model
            The fitted ratio.

        Raises
        ------
        InputError
            If the samples are malformed or the method declines them, as one does that cannot use sampling weights.
        """
        samples, columns = as_sides(numerator, denominator)
        sampling = as_sampling(samples, weights=sample_weights, groups=groups, split=split)
        (fitted,) = fit_each(lambda: self._method, [samples], [seed], samplings=[sampling])
        return Model(fitted, _width=samples.numerator.shape[1], _columns=columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return portable(self)
