"""One trial's random choices: held-out rows, initial weights, batch order and noise."""

import numpy as np

from dre_bench.methods.neural.fused_perceptron import initial_layers
from dre_bench.methods.neural.settings import Training
from dre_bench.protocol import Sides

MOST_HELD_OUT = 20_000  # rows a side; more would cost memory and tell early stopping nothing new
_LEAST_SHUFFLED = 1000  # held-out pairs; a few rows can be shuffled in many ways
_LOPSIDED = 2.5  # a ratio of sizes


class RandomChoices:
    """Rows are numbered through the numerator and then the denominator.

    Everything is drawn on the host from the trial's own generator, so a trial is the same in any
    stack and on any device.
    """

    def __init__(self, training: Training, samples: Sides, rng: np.random.Generator, split: int | None = None) -> None:
        self.training, self.rng, self.split = training, rng, split
        self.columns = samples.numerator.shape[1]
        inputs, outputs = training.network_ends(self.columns)
        self.layers = initial_layers([inputs, *training.hidden, outputs], rng) if training.is_fused else []
        self.module_seed = 0 if training.is_fused else int(rng.integers(2**31))
        fewer, more = sorted(map(len, samples))
        self.lopsided = training.holdout > 0 and more > _LOPSIDED * fewer
        self.held_out: list[np.ndarray] = []
        self.train: list[np.ndarray] = []
        for side, start in zip(samples, (0, len(samples.numerator)), strict=True):
            held = int(np.clip(round(training.holdout * len(side)), 1, min(MOST_HELD_OUT, len(side) - 1)))
            held_out, train = np.split(start + rng.permutation(len(side)), [held if training.holdout else 0])
            self.held_out.append(held_out)
            self.train.append(train)

    def epoch(self) -> tuple[np.ndarray, np.ndarray]:
        """One pass over the larger sample, as rows (2, n) and noise (n, k). The smaller one repeats.

        Between lopsided samples it is a pass over the smaller, or early stopping would look only after that is learnt
        by heart.
        """
        if self.split:
            return self._fresh_pairs(self.train[0], len(self.train[0]))
        fewer, more = sorted(map(len, self.train))
        return self._pairs(self.train, min(more, max(fewer, self.training.batch_size)) if self.lopsided else more)

    def validation(self) -> tuple[np.ndarray, np.ndarray]:
        if self.split:
            count = max(self.training.least_held_out, _LEAST_SHUFFLED, len(self.held_out[0]))
            return self._fresh_pairs(self.held_out[0], count)
        fewer, more = sorted(map(len, self.held_out))
        enough = min(more, max(10 * fewer, 1000)) if self.lopsided else more  # short epochs must stay cheap
        return self._pairs(self.held_out, max(self.training.least_held_out, enough))

    def _fresh_pairs(self, joint: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that give the first variable, and then those that give the second. All are the numerator's."""
        orders, noise = self._pairs([joint, joint], count)
        return np.concatenate(self.training.pairings(*orders)), noise

    def _pairs(self, sides: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.empty((2, count), np.int64)
        for row, side in zip(rows, sides, strict=True):
            if len(side) == count:
                row[:] = self.rng.permutation(side)
            elif len(side) > count:
                row[:] = self.rng.choice(side, count, replace=False)
            else:
                repeats = np.tile(side, (-(-count // len(side)), 1))
                row[:] = self.rng.permuted(repeats, axis=1).ravel()[:count]
        return rows, self.training.noise(count, self.columns, self.rng)
