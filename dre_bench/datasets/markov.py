from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.synthetic import Synthetic, one_hot
from dre_bench.protocol import Array, Count

# A row holds the chances of the next state. The numerator tends to step forward, or back to the first state.
_NUMERATOR_STEPS = np.array(
    [[0.40, 0.40, 0.10, 0.10], [0.30, 0.25, 0.35, 0.10], [0.35, 0.10, 0.25, 0.30], [0.50, 0.15, 0.15, 0.20]]
)
_STATES = len(_NUMERATOR_STEPS)
_DENOMINATOR_STEPS = 0.2 + 0.2 * np.eye(_STATES)


@dataclass(frozen=True, kw_only=True)
class Markov(Synthetic):
    """Sequences from two Markov chains on four states, with an indicator for each state at each position."""

    length: Count = 8

    def columns(self) -> int:
        return self.length * _STATES

    def distributions(self) -> tuple["_Chain", "_Chain"]:
        return _Chain(_NUMERATOR_STEPS, self.length), _Chain(_DENOMINATOR_STEPS, self.length)

    def observe(self, x: Array) -> Array:
        return super().observe(one_hot(x, [_STATES] * self.length))


@dataclass(frozen=True)
class _Chain:
    """Sequences of states' numbers. Every first state is equally likely."""

    steps: Array
    length: int

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        states = [rng.integers(_STATES, size=rows)]
        while len(states) < self.length:
            chances = self.steps[states[-1]]
            states.append(rng.multinomial(1, chances).argmax(1))
        return np.column_stack(states).astype(np.float64)

    def log_density(self, x: Array) -> Array:
        states = x.astype(int)
        chances = self.steps[states[:, :-1], states[:, 1:]]
        return np.asarray(np.log(chances).sum(1) - np.log(_STATES))
