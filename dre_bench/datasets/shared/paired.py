"""Mutual information as a ratio: joint rows (X, Y) over rows whose X and Y come from different pairs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from dre_bench.common.sampling import shuffled_apart, trial_rng
from dre_bench.datasets.shared.limits import require_room
from dre_bench.datasets.shared.pair_maps import maps_named
from dre_bench.protocol import Array, Draw, Sides


@dataclass(frozen=True, kw_only=True)
class Paired(ABC):
    """A dataset of two dependent variables, X and Y. A subclass gives their joint distribution."""

    rows: Annotated[int, Ge(2)] = 2000  # pairs for training; the denominator is the same pairs, shuffled
    test_rows: Annotated[int, Ge(2)] = 1000  # further pairs, shuffled among themselves
    maps: str = "none"  # names from pair_maps, joined by + and applied in turn

    requires: ClassVar[tuple[str, ...]] = ("scipy.special",)
    normal: ClassVar[bool] = False  # whether every column is standard normal

    def __post_init__(self) -> None:
        dim = getattr(self, "dim", 1)
        require_room(2 * (self.rows + self.test_rows), 2 * dim, dense=self.normal)
        maps_named(self.maps, dim, self.normal)

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        """Draw joint rows: X's columns, and then as many of Y's."""

    @abstractmethod
    def log_ratio(self, x: Array, y: Array) -> Array:
        """Return log p(x, y) - log p(x) - log p(y), for rows to which no map has been applied."""

    @abstractmethod
    def information(self) -> float: ...

    def draw(self, *, seed: int, trial: int) -> Draw:
        rng = trial_rng(seed, trial)
        train, test = (self._with_shuffled(rows, rng) for rows in (self.rows, self.test_rows))
        truth = Sides(*(self.log_ratio(*np.hsplit(side, 2)) for side in test))
        split = self._mapped(test.numerator[:1])[0].shape[1]  # a map may add a column to X
        train, test = (Sides(*(np.hstack(self._mapped(side)) for side in part)) for part in (train, test))
        return Draw(train, test, truth, true_kl=self.information(), split=split)

    def _with_shuffled(self, rows: int, rng: np.random.Generator) -> Sides:
        joint = self.sample(rows, rng)
        return Sides(joint, shuffled_apart(joint, joint.shape[1] // 2, rng))

    def _mapped(self, rows: Array) -> tuple[Array, Array]:
        x, y = np.hsplit(rows, 2)
        for apply in maps_named(self.maps, x.shape[1], self.normal):
            x, y = apply(x, y)
        return x, y
