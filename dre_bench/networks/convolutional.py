from collections.abc import Sequence
from math import isqrt

import torch
from torch import Tensor, nn


class _Convolutional(nn.Module):
    def __init__(self, side: int, others: int, outputs: int, width: int, activation: type[nn.Module]) -> None:
        super().__init__()
        first, second = nn.Conv2d(1, 8, 3, stride=2, padding=1), nn.Conv2d(8, 16, 3, stride=2, padding=1)
        self.pixels, features = side**2, 16 * (-(-side // 4)) ** 2
        self.body = nn.Sequential(nn.Unflatten(1, (1, side, side)), first, activation(), second, activation())
        self.head = nn.Sequential(nn.Linear(features + others, width), activation(), nn.Linear(width, outputs))

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.head(torch.cat([self.body(x[:, : self.pixels]).flatten(1), x[:, self.pixels :]], 1))
        return output


def convolutional(
    inputs: int, outputs: int, hidden: Sequence[int] = (100,), activation: type[nn.Module] = nn.ReLU
) -> nn.Module:
    """Return two strided convolutions and a dense layer, for square images that are flattened row by row."""
    # time_score has an output for each pixel, and two more inputs for the time.
    pixels = outputs if outputs > 1 and inputs == outputs + 2 else inputs
    if isqrt(pixels) ** 2 != pixels:
        raise ValueError(f"it takes square images, and {pixels} columns are not a square number")
    return _Convolutional(isqrt(pixels), inputs - pixels, outputs, hidden[-1], activation)
