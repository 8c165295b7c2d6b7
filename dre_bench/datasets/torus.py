from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array

_THICKNESS = 0.05


@dataclass(frozen=True, kw_only=True)
class Torus(Synthetic):
    """Rows near a torus that is turned into many columns. The numerator favours a band that winds around it."""

    dim: Annotated[int, Ge(4)] = 20

    dense: ClassVar[bool] = True

    def distributions(self) -> tuple["_Angles", "_Angles"]:
        offsets = Normal(np.zeros(self.dim - 2), _THICKNESS)
        return _Angles(lean=1.0, band=1.5, offsets=offsets), _Angles(lean=0.0, band=0.0, offsets=offsets)

    def observe(self, x: Array) -> Array:
        """Put each angle on a circle of its own, and turn the circles so that no column lies along either."""
        angles, log_radii, others = np.hsplit(x, [2, 4])
        radii = np.exp(log_radii)
        upright = np.hstack([radii * np.cos(angles), radii * np.sin(angles), others])
        return super().observe(upright @ _rotation(self.dim))


def _rotation(dim: int) -> Array:
    """Return the orthogonal matrix of the cosine transform of type IV, which needs no random numbers."""
    middles = np.arange(dim) + 0.5
    return np.asarray(np.sqrt(2 / dim) * np.cos(np.pi * np.outer(middles, middles) / dim))


@dataclass(frozen=True, kw_only=True)
class _Angles:
    """Two von Mises angles, and then a row's offsets from the torus."""

    lean: float  # the first angle's concentration around 0
    band: float  # the second's around twice the first
    offsets: Normal

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        first = rng.vonmises(0, self.lean, rows)
        second = 2 * first + rng.vonmises(0, self.band, rows)
        return np.column_stack([first, second, self.offsets.sample(rows, rng)])

    def log_density(self, x: Array) -> Array:
        first, second = x[:, :2].T
        constant = np.log(2 * np.pi * np.i0([self.lean, self.band])).sum()
        of_angles = self.lean * np.cos(first) + self.band * np.cos(second - 2 * first) - constant
        return np.asarray(of_angles + self.offsets.log_density(x[:, 2:]))
