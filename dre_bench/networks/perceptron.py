from collections.abc import Sequence
from itertools import pairwise

from torch import nn


def perceptron(
    inputs: int, outputs: int, hidden: Sequence[int] = (100, 100), activation: type[nn.Module] = nn.ReLU
) -> nn.Module:
    """Return fully connected layers of the ``hidden`` widths, with ``activation`` between them."""
    layers = [layer for ends in pairwise([inputs, *hidden, outputs]) for layer in (nn.Linear(*ends), activation())]
    return nn.Sequential(*layers[:-1])
