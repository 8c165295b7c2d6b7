"""One trial's random choices: held-out rows, initial weights, batch order and noise."""

from math import ceil
from typing import NamedTuple

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Groups, Sampling
from dre_bench.methods.neural.fused_perceptron import initial_layers, layers_of
from dre_bench.methods.neural.modules import Blueprint
from dre_bench.methods.neural.settings import Training
from dre_bench.protocol import InputError, Sides

MOST_HELD_OUT = 20_000  # rows per sample; more would cost memory and tell early stopping nothing new
_LEAST_SHUFFLED = 1000  # held-out pairings of paired data; even a few rows can be paired in many ways
_LOPSIDED = 2.5  # samples are lopsided when one has over this many times the rows of the other


class _Parts(NamedTuple):
    """One sample's row numbers."""

    held_out: np.ndarray
    train: np.ndarray


class RandomChoices:
    """Draws everything that is random in one trial's training.

    All of it comes from the trial's own generator, on the host, so a trial is the same in any stack and on any device.
    Row numbers count the numerator's rows first, and then the denominator's.
    """

    def __init__(
        self, training: Training, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE
    ) -> None:
        self.training = training
        self.rng = rng
        self.split = sampling.split
        self.columns = samples.numerator.shape[1]
        self.layers, self.module_seed = _initial_weights(training, self.columns, rng)
        fewer, more = sorted(map(len, samples))
        self.lopsided = training.holdout > 0 and more > _LOPSIDED * fewer
        numerator, denominator = _held_out_and_rest(samples, training.holdout, rng, sampling.groups)
        offset = len(samples.numerator)
        self.held_out = [numerator.held_out, denominator.held_out + offset]
        self.train = [numerator.train, denominator.train + offset]

    def epoch(self) -> tuple[np.ndarray, np.ndarray]:
        """Draw an epoch's row numbers (2, pairs), and the noise for each pair.

        Unless the method sets its length, an epoch is one pass over the larger sample, and the smaller one repeats.
        For lopsided samples it is one pass over the smaller, which would otherwise be memorised before early stopping
        first looked.
        """
        if self.split:
            joint = self.train[0]
            return self._fresh_pairs(joint, self.training.epoch_length() or len(joint))
        fewer, more = sorted(map(len, self.train))
        one_pass = min(more, max(fewer, self.training.batch_size)) if self.lopsided else more
        return self._pairs(self.train, self.training.epoch_length() or one_pass)

    def validation(self) -> tuple[np.ndarray, np.ndarray]:
        """Draw the held-out pairs and their noise, which stay the same for every epoch."""
        if self.split:
            count = max(self.training.least_held_out, _LEAST_SHUFFLED, len(self.held_out[0]))
            return self._fresh_pairs(self.held_out[0], count)
        fewer, more = sorted(map(len, self.held_out))
        enough = min(more, max(10 * fewer, 1000)) if self.lopsided else more  # short epochs must stay cheap
        return self._pairs(self.held_out, max(self.training.least_held_out, enough))

    def _fresh_pairs(self, joint: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Pair the numerator's rows anew. Return the rows that supply the first variable, then those for the second."""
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
                copies = ceil(count / len(side))
                repeats = np.tile(side, (copies, 1))
                row[:] = self.rng.permuted(repeats, axis=1).ravel()[:count]
        return rows, self.training.draw_noise(count, self.columns, self.rng)


def _initial_weights(training: Training, columns: int, rng: np.random.Generator) -> tuple[list[np.ndarray], int]:
    """Return the layers that the fused engine starts from, and the seed that a torch module is built with.

    A perceptron with another activation than ReLU copies a module's weights, so that both engines start it alike.
    """
    if training.is_fused and training.hidden_activation in (None, "relu"):
        inputs, outputs = training.network_ends(columns)
        return initial_layers([inputs, *training.hidden, outputs], rng), 0
    seed = int(rng.integers(2**31))
    if not training.is_fused:
        return [], seed
    module = Blueprint.of(training, columns).build(seed)
    return layers_of(module), seed


def _held_out_and_rest(samples: Sides, share: float, rng: np.random.Generator, groups: Groups | None) -> list[_Parts]:
    """Split each sample's row numbers into those that are held out and those that are trained on."""
    parts = []
    if share and groups is not None:
        for is_held in _in_held_out_groups(samples, share, rng, Sampling(groups=groups)):
            held_out = rng.permutation(np.flatnonzero(is_held))
            parts.append(_Parts(held_out=held_out[:MOST_HELD_OUT], train=np.flatnonzero(~is_held)))
        return parts
    for side in samples:
        most = min(MOST_HELD_OUT, len(side) - 1)
        count = int(np.clip(round(share * len(side)), 1, most)) if share else 0
        order = rng.permutation(len(side))
        parts.append(_Parts(held_out=order[:count], train=order[count:]))
    return parts


def _in_held_out_groups(samples: Sides, share: float, rng: np.random.Generator, sampling: Sampling) -> list[np.ndarray]:
    """Choose about ``share`` of each sample's groups, and return a mask of their rows for each sample."""
    count = sampling.units(samples)
    if count < 2:
        raise InputError("Early stopping holds out whole groups, so each sample needs at least 2. Or set holdout=0.")
    held_count = np.clip(round(share * count), 1, count - 1)
    # Evenly spaced folds, because neighbouring ones may all be a group larger than the rest.
    chosen = np.linspace(0, count, held_count, endpoint=False, dtype=int)
    folds = Folds(samples, count, rng, sampling)
    return [np.isin(numbers, chosen) for numbers in folds.numbers]
