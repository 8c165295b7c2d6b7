"""The model for new rows. A tilt that balances the given rows has also fitted their noise, which new rows lack."""

from dataclasses import replace

import numpy as np

from dre_bench.common.fitting import log_ratio_of, log_ratios_of
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import improvement, logistic_losses, subsample_with
from dre_bench.common.sampling import Sampling
from dre_bench.methods.balanced import Balanced
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.ceiling import Blend
from dre_bench.protocol import Array, Fitted, Sides

_FOLDS = 4
_MOST_ROWS = 20_000  # a side
_MOST_CELLS = 2_000_000
_SHARES = np.linspace(0, 1, 11)


def with_supported_tilt(method: Balanced, model: LogRatio, samples: Sides, sampling: Sampling, seed: int) -> LogRatio:
    """Return a model of ``balanced`` with only as much of its tilt as held-out rows support."""
    blend = model.function
    assert isinstance(blend, Blend)
    if len(blend.members) == 1:  # the tilt has faded out
        return model
    (_, untilted), (trust, tilted) = blend.members
    rng = np.random.default_rng(seed)
    limit = min(_MOST_ROWS, _MOST_CELLS // (2 * samples.numerator.shape[1]))
    samples, sampling = subsample_with(samples, sampling, limit, rng)
    share = _supported_share(method, untilted, model.scaler.both(samples), sampling, rng)
    return replace(model, function=replace(blend, members=[(1.0, untilted), (share * trust, tilted)]))


def _supported_share(
    method: Balanced, untilted: Fitted, samples: Sides, sampling: Sampling, rng: np.random.Generator
) -> float:
    """Cross-fit the tilt, and return its share with the lowest loss, or 0 if that gains under a standard error."""
    if sampling.units(samples) < 2 * _FOLDS:
        return 0.0
    folds = Folds(samples, _FOLDS, rng, sampling)
    before = log_ratios_of(untilted, samples)  # once, since a blend of networks and trees is slow to predict
    scored = folds.over(before)
    held_out = []
    for fold in range(_FOLDS):
        train, rows = folds.split(fold)
        train_scores, scores = scored.split(fold)
        blend = method.tilted(untilted, train, train_scores, folds.sampling_of(fold)[0])
        held_out.append(Sides(*(_with_tilt(blend, side, own) for side, own in zip(rows, scores, strict=True))))
    after = folds.join(held_out)

    def gain(share: float) -> tuple[float, float]:
        partly = Sides(*((1 - share) * start + share * end for start, end in zip(before, after, strict=True)))
        return improvement(logistic_losses(before), logistic_losses(partly), sampling)

    best = float(max(_SHARES, key=lambda share: gain(share)[0]))
    fall, error = gain(best)
    return best if fall > error else 0.0


def _with_tilt(blend: Blend, rows: Array, untilted_scores: Array) -> Array:
    """Return what a result of ``Balanced.tilted`` gives, from the scores that its first member has given already."""
    changes = (share * log_ratio_of(tilt, rows) for share, tilt in blend.members[1:])
    return np.minimum(sum(changes, untilted_scores), blend.ceiling)
