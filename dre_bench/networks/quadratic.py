import torch
from torch import Tensor, nn


class _Quadratic(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.form = nn.Parameter(torch.zeros(inputs, outputs, inputs))
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.linear(x) + (torch.tensordot(x, self.form, 1) * x[:, None]).sum(-1)
        return output


def quadratic(inputs: int, outputs: int) -> nn.Module:
    """Return a network whose every output is xᵀAx + bᵀx + c, the form of the log ratio of two Gaussians."""
    return _Quadratic(inputs, outputs)
