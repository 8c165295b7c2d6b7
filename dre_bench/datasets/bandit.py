from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from dre_bench.common.sampling import trial_rng
from dre_bench.datasets.shared.limits import require_room
from dre_bench.protocol import Array, Count, Draw, Sides

_ACTIONS, _TEACHING_ROWS = 10, 300
_EXPLORED = 0.1  # the share of a policy that is spread evenly


@dataclass(frozen=True, kw_only=True)
class Bandit:
    """Images of digits with a target policy's guesses, over the same with a logging policy's. A right guess earns 1."""

    target: float = 8.0  # how sharply a policy follows a ridge regression's scores
    logging: float = 2.0
    rows: Count = 4000  # contexts, which both samples share and which are scored

    requires: ClassVar[tuple[str, ...]] = ("sklearn.datasets",)

    cites = ("dudik2011doubly",)

    def __post_init__(self) -> None:
        require_room(4 * self.rows, 64 + _ACTIONS)

    def draw(self, *, seed: int, trial: int) -> Draw:
        """Draw contexts and both policies' actions.

        The denominator's labels are the logged rewards. The numerator's are the target policy's expected rewards.
        """
        rng = trial_rng(seed, trial)
        contexts, digits, target, logging = self.policies(rng)
        every = np.arange(self.rows)
        actions = [rng.multinomial(1, policy).argmax(1) for policy in (target, logging)]
        rows = Sides(*(np.hstack([contexts, np.eye(_ACTIONS)[taken]]) for taken in actions))
        truth = Sides(*(np.log(target / logging)[every, taken] for taken in actions))
        rewards = Sides(target[every, digits], (actions[1] == digits).astype(np.float64))
        return Draw(rows, Sides(*map(np.copy, rows)), truth, rewards)

    def policies(self, rng: np.random.Generator) -> tuple[Array, np.ndarray, Array, Array]:
        """Return the contexts, their true digits, and each action's probability under the target and under logging."""
        pixels, digits = _digits()
        teaching, others = np.split(rng.permutation(len(pixels)), [_TEACHING_ROWS])
        terms = np.column_stack([pixels, np.ones(len(pixels))])
        moments = terms[teaching].T @ terms[teaching] + np.eye(terms.shape[1])
        slopes = np.linalg.solve(moments, terms[teaching].T @ np.eye(_ACTIONS)[digits[teaching]])
        drawn = rng.choice(others, self.rows)
        scores = terms[drawn] @ slopes
        return pixels[drawn], digits[drawn], _policy(self.target * scores), _policy(self.logging * scores)


def _policy(logits: Array) -> Array:
    softmax = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    return np.asarray((1 - _EXPLORED) * softmax + _EXPLORED / _ACTIONS)


@cache
def _digits() -> tuple[Array, np.ndarray]:
    from sklearn.datasets import load_digits

    pixels, digits = load_digits(return_X_y=True)
    return pixels / 16, digits
