"""The one wrapper around every method: it checks what goes in and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dre_bench.common.fitting import fit_each, log_ratio_of, mapping_of, ratio_of
from dre_bench.common.samples import Columns, as_matrix, as_sampling, as_sides
from dre_bench.plugins.sources import portable
from dre_bench.protocol import Array, Fitted, Method


@dataclass(frozen=True)
class Model:
    """A fitted ratio. Queries are arrays of shape (rows, columns) or frames, matched by name."""

    _fitted: Fitted
    _width: int
    _columns: Columns = None

    def ratio(self, x: Any) -> Array:
        """Return (rows,) float64, never negative."""
        return ratio_of(self._fitted, self._rows(x))

    def log_ratio(self, x: Any) -> Array:
        """Return (rows,) float64, with -inf where the ratio is 0."""
        return log_ratio_of(self._fitted, self._rows(x))

    @property
    def details(self) -> Mapping[str, Any]:
        """What the method chose for itself, such as a bandwidth or an epoch."""
        return mapping_of(self._fitted, "details")

    @property
    def history(self) -> Mapping[str, Array]:
        """Series by training step, if the method kept any."""
        return mapping_of(self._fitted, "history")

    def __reduce__(self) -> tuple[Any, ...]:
        return portable(self)

    def _rows(self, x: Any) -> Array:
        return as_matrix(x, "the query", self._columns, self._width)


@dataclass(frozen=True)
class Estimator:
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
        """Estimate numerator density / denominator density from two arrays or frames.

        ``sample_weights`` and ``groups`` are each a pair: a value for every row of each sample.
        ``split`` is as in a ``Draw``.
        """
        samples, columns = as_sides(numerator, denominator)
        sampling = as_sampling(samples, sample_weights, groups, split)
        (fitted,) = fit_each(lambda: self._method, [samples], [seed], samplings=[sampling])
        return Model(fitted, samples.numerator.shape[1], columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return portable(self)
