from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from dre_bench.datasets.shared.distributions import Mixture, log_gamma
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array

_TOPIC_SHARES = np.array([0.3, 0.25, 0.2, 0.12, 0.08, 0.05])  # the denominator's; the numerator's are reversed
_TOPICS = len(_TOPIC_SHARES)


@dataclass(frozen=True, kw_only=True)
class WordCounts(Synthetic):
    """Word counts of short simulated documents on six topics. The numerator favours other topics, and some words."""

    words: Annotated[int, Ge(_TOPICS)] = 300  # in the vocabulary
    length: Annotated[float, Ge(1), Le(10_000)] = 20.0  # the mean number of words in a document

    def columns(self) -> int:
        return self.words

    def distributions(self) -> tuple[Mixture, Mixture]:
        ranks = np.arange(self.words)
        usual = 1 / (ranks + 10)  # Zipf's law, without the commonest words
        favoured = np.where(ranks % 7 == 0, 1.5 * usual, usual)
        return Mixture(self._topics(favoured), _TOPIC_SHARES[::-1]), Mixture(self._topics(usual), _TOPIC_SHARES)

    def _topics(self, frequencies: Array) -> list["_Poisson"]:
        """Give each topic every sixth word, which it uses four times as often."""
        owners = np.arange(self.words) % _TOPICS
        weights = [np.where(owners == topic, 4 * frequencies, frequencies) for topic in range(_TOPICS)]
        return [_Poisson(self.length * own / own.sum()) for own in weights]


@dataclass(frozen=True)
class _Poisson:
    """Independent counts, which are those of a document whose length is Poisson and whose words are independent."""

    means: Array

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.poisson(self.means, (rows, len(self.means))).astype(np.float64)

    def log_density(self, x: Array) -> Array:
        log_factorials = log_gamma(np.arange(x.max() + 1) + 1)
        return np.asarray(x @ np.log(self.means) - self.means.sum() - log_factorials[x.astype(int)].sum(1))
