"""A method's score is the share of the way that it goes from ``constant`` to ``truth``."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array

_RESAMPLES = 2000
_HUGE = 1e100


class Score(NamedTuple):
    tasks: Array  # before they are clipped to [-1, 1]
    kinds: Array  # (kinds + 1, 3): the score and its 95% interval. The last is over all kinds


class Scorer:
    """Errors are (tasks, trials). Every row meets the same resamples, so none depends on the others."""

    def __init__(self, constant: Array, truth: Array, kinds: Sequence[str]) -> None:
        self.constant, self.truth = constant, truth
        rng, (tasks, trials) = np.random.default_rng(0), constant.shape
        self.trial_shares = _resampled(trials, (_RESAMPLES, tasks), rng)
        self.task_shares = np.zeros((_RESAMPLES + 1, len(set(kinds)), tasks))
        for place, kind in enumerate(dict.fromkeys(kinds)):
            members = np.flatnonzero(np.array(kinds) == kind)
            self.task_shares[:, place, members] = _resampled(len(members), (_RESAMPLES,), rng)

    def __call__(self, errors: Array) -> Score:
        """A trial with no error, because it failed or was declined, counts as constant's."""
        errors = np.where(np.isnan(errors), self.constant, errors.clip(-_HUGE, _HUGE))
        gained, possible = (np.vecdot(self.trial_shares, self.constant - x) for x in (errors, self.truth))
        shares = gained / possible
        by_kind = np.vecdot(self.task_shares, shares.clip(-1, 1)[:, None])
        scores = np.column_stack([by_kind, by_kind.mean(1)])
        return Score(shares[0], np.column_stack([scores[0], *np.quantile(scores[1:], [0.025, 0.975], axis=0)]))


def _resampled(count: int, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Each item's share: first as it is, and then in resamples. Those draw one fewer, or they would vary too little."""
    drawn = max(count - 1, 1)
    shares = rng.multinomial(drawn, np.full(count, 1 / count), shape) / drawn
    return np.concatenate([np.full((1, *shares.shape[1:]), 1 / count), shares])


def separate_groups(lows: Sequence[float], highs: Sequence[float]) -> int:
    """The most rows whose intervals do not overlap at all."""
    count, reached = 0, -np.inf
    for high, low in sorted(zip(highs, lows, strict=True)):
        if low > reached:
            count, reached = count + 1, high
    return count
