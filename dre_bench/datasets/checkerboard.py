from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array

# The lower left corners of the dark squares, on a board from -2 to 2.
_CORNERS = np.array([(across, up) for across in range(-2, 2) for up in range(-2, 2) if (across + up) % 2 == 0])


@dataclass(frozen=True, kw_only=True)
class Checkerboard(Synthetic):
    """The dark squares of a 4 × 4 board, over N(0, I). The ratio is 0 off those squares."""

    def columns(self) -> int:
        return 2

    def distributions(self) -> tuple["_DarkSquares", Normal]:
        return _DarkSquares(), Normal(np.zeros(2))


class _DarkSquares:
    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return np.asarray(rng.choice(_CORNERS, rows) + rng.random((rows, 2)))

    def log_density(self, x: Array) -> Array:
        is_dark = (np.floor(x)[:, None] == _CORNERS).all(2).any(1)
        return np.where(is_dark, -np.log(len(_CORNERS)), -np.inf)
