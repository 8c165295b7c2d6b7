from collections.abc import Sequence

from torch import Tensor, nn


class _Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = super().forward(x)  # type: ignore[no-untyped-call]
        return x + change


def residual(
    inputs: int, outputs: int, hidden: Sequence[int] = (100, 100), activation: type[nn.Module] = nn.SiLU
) -> nn.Module:
    """Return a network with a residual block, which starts with LayerNorm, for each entry of ``hidden``."""
    width = hidden[0]
    blocks = [_Skip(nn.LayerNorm(width), nn.Linear(width, x), activation(), nn.Linear(x, width)) for x in hidden]
    return nn.Sequential(nn.Linear(inputs, width), *blocks, nn.Linear(width, outputs))
