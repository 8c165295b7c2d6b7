"""One trial's random choices: held-out rows, initial weights, batch order and noise."""

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Groups, Sampling
from dre_bench.methods.neural.fused_perceptron import initial_layers, layers_of
from dre_bench.methods.neural.modules import Blueprint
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

    def __init__(
        self, training: Training, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE
    ) -> None:
        self.training, self.rng, self.split = training, rng, sampling.split
        self.columns = samples.numerator.shape[1]
        self.layers, self.module_seed = _initial_weights(training, self.columns, rng)
        fewer, more = sorted(map(len, samples))
        self.lopsided = training.holdout > 0 and more > _LOPSIDED * fewer
        sides = _held_out_and_rest(samples, training.holdout, rng, sampling.groups)
        self.held_out, self.train = ([own, other + len(samples.numerator)] for own, other in zip(*sides, strict=True))

    def epoch(self) -> tuple[np.ndarray, np.ndarray]:
        """Draw one pass over the larger sample, as rows (2, n) and noise (n, k). The smaller one repeats.

        Between lopsided samples it is a pass over the smaller, or early stopping would look only after that is learnt
        by heart.
        """
        if self.split:
            return self._fresh_pairs(self.train[0], self.training.epoch_length() or len(self.train[0]))
        fewer, more = sorted(map(len, self.train))
        one_pass = min(more, max(fewer, self.training.batch_size)) if self.lopsided else more
        return self._pairs(self.train, self.training.epoch_length() or one_pass)

    def validation(self) -> tuple[np.ndarray, np.ndarray]:
        if self.split:
            count = max(self.training.least_held_out, _LEAST_SHUFFLED, len(self.held_out[0]))
            return self._fresh_pairs(self.held_out[0], count)
        fewer, more = sorted(map(len, self.held_out))
        enough = min(more, max(10 * fewer, 1000)) if self.lopsided else more  # short epochs must stay cheap
        return self._pairs(self.held_out, max(self.training.least_held_out, enough))

    def _fresh_pairs(self, joint: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw the rows that give the first variable, and then those that give the second. All are the numerator's."""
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


def _initial_weights(training: Training, columns: int, rng: np.random.Generator) -> tuple[list[np.ndarray], int]:
    """Return a perceptron's layers, and the seed of a module. Only a ReLU perceptron is not made as a module."""
    if training.is_fused and training.hidden_activation in (None, "relu"):
        inputs, outputs = training.network_ends(columns)
        return initial_layers([inputs, *training.hidden, outputs], rng), 0
    seed = int(rng.integers(2**31))
    return layers_of(Blueprint.of(training, columns).build(seed)) if training.is_fused else [], seed


def _held_out_and_rest(
    samples: Sides, share: float, rng: np.random.Generator, groups: Groups | None
) -> list[list[np.ndarray]]:
    """Split the row numbers of each sample in two."""
    if share and groups is not None:
        folds = Folds.up_to(samples, max(2, round(1 / share)), rng, Sampling(groups=groups))
        return [[rng.permutation(np.flatnonzero(x == 0))[:MOST_HELD_OUT], np.flatnonzero(x)] for x in folds.numbers]
    counts = [int(np.clip(round(share * len(side)), 1, min(MOST_HELD_OUT, len(side) - 1))) for side in samples]
    return [np.split(rng.permutation(len(x)), [n if share else 0]) for x, n in zip(samples, counts, strict=True)]
