"""A method's score is the share of the way that it goes from ``constant``'s error to ``truth``'s."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array

_RESAMPLES = 2000
_HUGE = 1e100


class Score(NamedTuple):
    tasks: Array  # before they are clipped to [-1, 1]
    samples: Array  # (1 + resamples, scopes), starting with the scores as they are


def with_interval(samples: Array) -> Array:
    """Return (scopes, 3): each score, or difference of two rows' scores, and the ends of its 95% interval."""
    lower, upper = np.quantile(samples[1:], [0.025, 0.975], axis=0)
    return np.column_stack([samples[0], lower, upper])


class Scorer:
    """Scores errors of shape (tasks, trials).

    Every row meets the same resamples of tasks and trials. So no row's score depends on which others are present, and
    two rows can be compared resample by resample.

    The scopes of a score are each kind, then each aspect, which is a list of kinds, and last all the kinds.
    """

    def __init__(
        self, constant: Array, truth: Array, kinds: Sequence[str], aspects: Sequence[Sequence[str]] = ()
    ) -> None:
        self.constant = constant
        self.truth = truth
        tasks, trials = constant.shape
        rng = np.random.default_rng(0)
        self._trial_shares = _resampled(trials, (_RESAMPLES, tasks), rng)
        self._task_shares: list[tuple[np.ndarray, Array]] = []
        names = list(dict.fromkeys(kinds))
        self._aspects = [list(map(names.index, aspect)) for aspect in aspects]
        for kind in names:
            members = np.flatnonzero(np.array(kinds) == kind)
            weights = _resampled(len(members), (_RESAMPLES,), rng)
            self._task_shares.append((members, weights))

    def __call__(self, errors: Array) -> Score:
        """Score one row. A NaN among its errors leaves that task, its kind and the whole without a score."""
        gained = self._gain_over_constant(errors)
        possible = self._gain_over_constant(self.truth)
        shares = gained / np.maximum(possible, 1e-12)  # in a resample, the truth can be no better than constant
        kind_scores = []
        for members, weights in self._task_shares:
            clipped = shares[:, members].clip(-1, 1)
            kind_scores.append(np.vecdot(weights, clipped))
        by_kind = np.column_stack(kind_scores)
        by_aspect = [by_kind[:, members].mean(axis=1) for members in self._aspects]
        overall = by_kind.mean(axis=1)
        return Score(tasks=shares[0], samples=np.column_stack([by_kind, *by_aspect, overall]))

    def _gain_over_constant(self, errors: Array) -> Array:
        """Return (1 + resamples, tasks): how far the mean error lies below ``constant``'s."""
        gains = self.constant - errors.clip(-_HUGE, _HUGE)
        return np.asarray(np.vecdot(self._trial_shares, gains))


def _resampled(count: int, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return each item's share: first as it is, and then in resamples.

    A resample draws one item fewer than there are, which gives its mean the unbiased variance even among three.
    """
    drawn = max(count - 1, 1)
    counts = rng.multinomial(drawn, np.full(count, 1 / count), size=shape)
    resampled = counts / drawn
    as_it_is = np.full((1, *resampled.shape[1:]), 1 / count)
    return np.concatenate([as_it_is, resampled])
