"""Boosted trees for what a blend has missed, such as a narrow peak that only many rows can show."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dre_bench.common.cross_fitting import CrossFit
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import improvement, logistic_losses
from dre_bench.common.sampling import Sampling, effective_size
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.peaks import strongest_peak
from dre_bench.methods.shared.trees import Bins, Trees, grow_patiently
from dre_bench.protocol import Array, Fitted, Sides

_MOST_PEAKS = 6
_CLEAR_PEAK = 5.0  # standard errors, which chance seldom reaches among a few million ranges
_LEAF_ROWS = 50
_MOST_ROUNDS = 300
_PATIENCE = 15
_MOST_STRETCH = 2.5
_DEVIATION = 1.48  # a normal variable's standard deviation, in median absolute deviations


@dataclass(frozen=True)
class Correction:
    """Trees, with their small values and their large ones scaled apart.

    Boosting stops where its noise outweighs what it still learns. So small values are mostly noise, and a sharp feature
    has not reached its height.
    """

    trees: Trees
    center: float
    band: float  # how far from the center a value is still small
    slopes: Array  # for each of `_parts`

    def __call__(self, x: Array) -> Array:
        return _parts(self.trees(x), self.center, self.band) @ self.slopes


def cross_fit_correction(folds: Folds, blended: Sides) -> CrossFit | None:
    """Fit the true log ratio less the ``blended`` held-out one, once for each fold.

    Return None unless that lowers the held-out loss by a standard error.
    """
    by_fold = _cross_fit_trees(folds, blended)
    values = folds.join([Sides(*map(LogRatio(trees).log_ratio, folds.inside(n))) for n, trees in enumerate(by_fold)])
    center = float(np.median(np.concatenate(values)))
    band = _DEVIATION * float(np.median(np.abs(np.concatenate(values) - center)))
    parts = Sides(*(_parts(side, center, band) for side in values))
    slopes = _best_slopes(blended, parts, folds.sampling)
    changes = Sides(*(side @ slopes for side in parts))
    corrected = Sides(*map(np.add, blended, changes))
    gain, error = improvement(logistic_losses(blended), logistic_losses(corrected), folds.sampling)
    if not any(trees.nodes for trees in by_fold) or gain <= error:
        return None
    models: list[Fitted] = [LogRatio(Correction(trees, center, band, slopes)) for trees in by_fold]
    held_out = [_on_rows(changes, [numbers == fold for numbers in folds.numbers]) for fold in range(folds.count)]
    return CrossFit(models, held_out)


def _parts(values: Array, center: float, band: float) -> Array:
    """Split values into columns: a constant, the part within the band, and the parts above and below it."""
    offsets = values - center
    above = (offsets - band).clip(min=0)
    below = (offsets + band).clip(max=0)
    return np.column_stack([np.ones(len(values)), offsets - above - below, above, below])


def _best_slopes(blended: Sides, parts: Sides, sampling: Sampling) -> Array:
    """Return the multiples of the parts that minimise the held-out logistic loss."""
    from scipy.optimize import minimize
    from scipy.special import expit

    shares = sampling.shares(blended)
    # A part may reach only a few rows, so each is put on one scale for the optimiser.
    sizes = np.sqrt(shares.denominator @ parts.denominator**2 + shares.numerator @ parts.numerator**2).clip(min=1e-12)

    def objective(scaled: Array) -> tuple[float, Array]:
        log_ratio = Sides(*(base + side @ (scaled / sizes) for base, side in zip(blended, parts, strict=True)))
        loss = sum(share @ side for share, side in zip(shares, logistic_losses(log_ratio), strict=True))
        rising = (shares.denominator * expit(log_ratio.denominator)) @ parts.denominator
        falling = (shares.numerator * expit(-log_ratio.numerator)) @ parts.numerator
        return float(loss), (rising - falling) / sizes

    bounds = [(None, None), *((0, _MOST_STRETCH * size) for size in sizes[1:])]
    found = minimize(objective, np.zeros(len(sizes)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12)
    return np.asarray(found.x / sizes)


def _cross_fit_trees(folds: Folds, blended: Sides) -> list[Trees]:
    """Return each fold's trees: first one for each clear peak, and then boosted ones."""
    bins = Bins.of(folds.samples)
    binned = folds.over(bins.both(folds.samples))
    inflation = max(folds.sampling.design_effects(folds.samples))
    grown = [_grow(binned, fold, blended, inflation) for fold in range(folds.count)]
    # One number of rounds for all folds, so that no fold's trees are tuned to its own held-out rows.
    longest = max(len(own.scores) for own in grown)
    total_scores = sum(np.pad(own.scores, (0, longest - len(own.scores)), mode="edge") for own in grown)
    rounds = int(np.argmax(total_scores))
    return [bins.on_values(replace(own.trees, nodes=[*own.peaks, *own.trees.nodes[:rounds]])) for own in grown]


class _Grown(NamedTuple):
    peaks: list[Array]
    trees: Trees
    scores: Array  # on the held-out rows, before the first round and after each


def _grow(binned: Folds, fold: int, blended: Sides, inflation: float) -> _Grown:
    """Fit the rows outside a fold. ``inflation`` is how many rows are worth one independent row."""
    inside = [numbers == fold for numbers in binned.numbers]
    outside = [~rows for rows in inside]
    train, held_out = binned.split(fold)
    peaks: list[Array] = []
    weights = _residual_weights(blended, binned.sampling)
    while len(peaks) < _MOST_PEAKS:
        peak = strongest_peak(train, _on_rows(weights, outside))
        if peak is None or peak.z < _CLEAR_PEAK * np.sqrt(inflation):
            break
        peaks.append(peak.tree)
        steps = map(LogRatio(Trees([peak.tree], intercept=0.0)).log_ratio, binned.samples)
        blended = Sides(*map(np.add, blended, steps))
        weights = _residual_weights(blended, binned.sampling)
    trees, scores = grow_patiently(
        train,
        _on_rows(weights, outside),
        held_out,
        _on_rows(weights, inside),
        leaf_rows=round(_LEAF_ROWS * inflation),
        rounds=_MOST_ROUNDS,
        patience=_PATIENCE,
    )
    return _Grown(peaks, trees, scores)


def _residual_weights(log_ratio: Sides, sampling: Sampling) -> Sides:
    """Weight each row by the chance that a model gives to its being from the other sample.

    The ratio of the two weighted samples is then the true ratio divided by the model's, and no weight is large.
    """
    from scipy.special import expit

    shares = sampling.shares(log_ratio)
    chances = Sides(expit(-log_ratio.numerator), expit(log_ratio.denominator))
    weights = [share * chance.clip(min=1e-12) for share, chance in zip(shares, chances, strict=True)]
    # On this scale the trees' penalty is weighed against the evidence that the rows really hold.
    effective_rows = 2 * min(map(effective_size, weights))
    scale = effective_rows / np.concatenate(weights).sum()
    return Sides(*(side * scale for side in weights))


def _on_rows(values: Sides, rows: list[np.ndarray]) -> Sides:
    return Sides(*(side[own] for side, own in zip(values, rows, strict=True)))
