from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Mixture
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array

_LONGEST_WAIT = 2.0


@dataclass(frozen=True, kw_only=True)
class MixedColumns(Synthetic):
    """An amount that is mostly zero, a censored wait, a yes or no, and a rounded score. Two groups link them."""

    def columns(self) -> int:
        return 4

    def distributions(self) -> tuple[Mixture, Mixture]:
        numerator = [
            _Group(paying=0.2, amount=3.0, wait=0.5, yes=0.6, score=0.0),
            _Group(paying=0.45, amount=8.0, wait=3.0, yes=0.4, score=4.0),
        ]
        denominator = [
            _Group(paying=0.1, amount=2.0, wait=1.0, yes=0.25, score=0.0),
            _Group(paying=0.25, amount=4.0, wait=2.0, yes=0.7, score=3.0),
        ]
        return Mixture(numerator, np.array([0.45, 0.55])), Mixture(denominator, np.array([0.65, 0.35]))


@dataclass(frozen=True, kw_only=True)
class _Group:
    """Four independent columns. A value that repeats has a chance, and any other a density, in both samples alike."""

    paying: float  # the chance of an amount above 0
    amount: float  # the mean of such an amount, which is exponential
    wait: float  # the mean of an exponential wait, before it is censored
    yes: float
    score: float  # the centre of a logistic score, before it is rounded

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        amount = np.where(rng.random(rows) < self.paying, rng.exponential(self.amount, rows), 0)
        wait = np.minimum(rng.exponential(self.wait, rows), _LONGEST_WAIT)
        yes = rng.random(rows) < self.yes
        score = np.floor(rng.logistic(self.score, size=rows) + 0.5)
        return np.column_stack([amount, wait, yes, score])

    def log_density(self, x: Array) -> Array:
        amount, wait, yes, score = x.T
        of_payment = np.log(self.paying / self.amount) - amount / self.amount
        of_amount = np.where(amount > 0, of_payment, np.log1p(-self.paying))
        of_lasting = -wait / self.wait
        of_wait = np.where(wait < _LONGEST_WAIT, of_lasting - np.log(self.wait), of_lasting)
        of_yes = np.log(np.where(yes, self.yes, 1 - self.yes))
        # The rise of the logistic function over a step of 1, in a form that is accurate in both tails.
        of_score = np.log(np.sinh(0.5) / (np.cosh(0.5) + np.cosh(score - self.score)))
        return np.asarray(of_amount + of_wait + of_yes + of_score)
