from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from dre_bench.common.sampling import trial_rng
from dre_bench.plugins.identity import digest
from dre_bench.protocol import Array, Draw, Sides


@dataclass(frozen=True, kw_only=True)
class RealTable:
    """A real table in its own columns, under a known selection, and scored on rows that no fit saw."""

    table: Literal["diamonds", "txhousing", "fair"] = "diamonds"
    rows: Annotated[int, Ge(10)] = 2000  # at most, a side
    test_rows: Annotated[int, Ge(10)] = 1000  # likewise

    def load(self, data_dir: Path | None) -> "_Population":
        from dre_bench.datasets.shared.real_tables import features_and_chances

        features, chances = features_and_chances(self.table)
        revision = digest([features, chances.round(6)])  # rounded, so that the key is the same on every machine
        return _Population(features, chances, rows=self.rows, test_rows=self.test_rows, revision=revision)


@dataclass(frozen=True)
class _Population:
    features: Array  # no two rows are equal
    chances: Array  # of joining the numerator; a function of the features alone, which makes the truth exact
    rows: int
    test_rows: int
    revision: str

    def draw(self, *, seed: int, trial: int) -> Draw:
        rng = trial_rng(seed, trial)
        order = rng.permutation(len(self.features))
        for_test, for_training = np.split(order, [len(order) // 4])
        train = self._select(for_training, self.rows, rng)
        test = self._select(for_test, self.test_rows, rng)
        log_ratio = np.log(self.chances / self.chances.mean())
        return Draw(_take(self.features, train), _take(self.features, test), _take(log_ratio, test))

    def _select(self, positions: np.ndarray, most: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return the positions of each sample's rows. The numerator is thinned, so it starts with more."""
        denominator, candidates = np.split(positions, [len(positions) // 3])
        numerator = candidates[rng.random(len(candidates)) < self.chances[candidates]]
        return [numerator[:most], denominator[:most]]


def _take(values: Array, positions: list[np.ndarray]) -> Sides:
    return Sides(*(values[side] for side in positions))
