"""A method's score is the share of the way that it goes from ``constant``'s error to ``truth``'s."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array

_RESAMPLES = 2000
_HUGE = 1e100


class Score(NamedTuple):
    tasks: Array  # before they are clipped to [-1, 1]
    samples: Array  # (1 + resamples, kinds + 1): first the scores as they are. The last column is over all kinds


def with_interval(samples: Array) -> Array:
    """Return (kinds + 1, 3): each score, or difference of two rows' scores, and the ends of its 95% interval."""
    return np.column_stack([samples[0], *np.quantile(samples[1:], [0.025, 0.975], axis=0)])


class Scorer:
    """Scores errors of shape (tasks, trials).

    Every row meets the same resamples of tasks and trials. So no row's score depends on which others are present, and
    two rows can be compared resample by resample.
    """

    def __init__(self, constant: Array, truth: Array, kinds: Sequence[str]) -> None:
        self.constant, self.truth = constant, truth
        rng, (tasks, trials) = np.random.default_rng(0), constant.shape
        self._trial_shares = _resampled(trials, (_RESAMPLES, tasks), rng)
        members = [np.flatnonzero(np.array(kinds) == kind) for kind in dict.fromkeys(kinds)]
        self._task_shares = [(own, _resampled(len(own), (_RESAMPLES,), rng)) for own in members]

    def __call__(self, errors: Array) -> Score:
        """Score one row. A NaN among its errors leaves that task, its kind and the whole without a score."""
        gained, possible = (
            np.vecdot(self._trial_shares, self.constant - x.clip(-_HUGE, _HUGE)) for x in (errors, self.truth)
        )
        shares = gained / np.maximum(possible, 1e-12)  # in a resample, the truth can be no better than constant
        by_kind = np.column_stack(
            [np.vecdot(weights, shares[:, own].clip(-1, 1)) for own, weights in self._task_shares]
        )
        return Score(shares[0], np.column_stack([by_kind, by_kind.mean(1)]))


def _resampled(count: int, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return each item's share: first as it is, and then in resamples.

    A resample draws one item fewer than there are, which gives its mean the unbiased variance even among three.
    """
    drawn = max(count - 1, 1)
    shares = rng.multinomial(drawn, np.full(count, 1 / count), shape) / drawn
    return np.concatenate([np.full((1, *shares.shape[1:]), 1 / count), shares])
