from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dre_bench.common.sampling import trial_rng
from dre_bench.datasets.shared.reviews import read_domain
from dre_bench.protocol import Array, Draw, Sides

Domain = Literal["books", "dvd", "electronics", "kitchen"]
WORDS = {8: 500, 16: 700, 32: 900, 64: 1700, 128: 4600}  # how many are projected to each dimension


@dataclass(frozen=True, kw_only=True)
class Amazon:
    """Product reviews of a target domain over those of a source domain, randomly projected."""

    source: Domain = "books"
    target: Domain = "kitchen"
    dim: Literal[8, 16, 32, 64, 128] = 32

    cites = ("blitzer2007biographies",)

    def load(self, data_dir: Path | None) -> "_Loaded":
        """Read both domains' reviews from ``data_dir``, or download them if that is None."""
        domains = [read_domain(domain, data_dir) for domain in (self.target, self.source)]
        return _Loaded(
            [bag[:, : WORDS[self.dim]] for bag in _bags(self.target, self.source, data_dir)],
            Sides(*(np.array(domain.positive, np.float64) for domain in domains)),
            self.dim,
            revision=" ".join(domain.digest for domain in domains),
        )


@dataclass(frozen=True)
class _Loaded:
    bags: list[Any]  # sparse (reviews, words): the target's, then the source's
    labels: Sides
    dim: int
    revision: str

    def draw(self, *, seed: int, trial: int) -> Draw:
        """Project the reviews at random, and split the target's in half: one for training and one for testing."""
        rng = trial_rng(seed, trial)
        words = self.bags[0].shape[1]
        projection: Array = rng.standard_normal((words, self.dim)) / np.sqrt(words)
        target, source = (bag @ projection for bag in self.bags)
        seen, unseen = np.array_split(rng.permutation(len(target)), 2)
        labels = Sides(self.labels.numerator[unseen], self.labels.denominator)
        return Draw(Sides(target[seen], source), Sides(target[unseen], source), labels=labels)


@lru_cache(maxsize=1)
def _bags(target: str, source: str, data_dir: Path | None) -> list[Any]:
    """Return each domain's binary bag-of-words matrix. Its columns are the commonest words, in order of frequency."""
    from scipy.sparse import csr_array

    domains = [read_domain(domain, data_dir).words for domain in (target, source)]
    counts = Counter(chain.from_iterable(chain(*domains)))
    common = sorted((-count, word) for word, count in counts.items() if count > 1)[: max(WORDS.values())]
    columns = {word: column for column, (_, word) in enumerate(common)}
    bags = []
    for reviews in domains:
        rows = [sorted(columns[word] for word in review if word in columns) for review in reviews]
        indices = np.fromiter(chain(*rows), np.int32)
        ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        bags.append(csr_array((np.ones(len(indices), np.int8), indices, ends), (len(rows), len(columns))))
    return bags
