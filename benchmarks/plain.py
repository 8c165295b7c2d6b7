"""The usual PyTorch loop, one trial at a time: the tests' oracle and the benchmarks' baseline."""

from itertools import pairwise
from math import pi

import torch
from torch import nn


def perceptron(sizes: list[int], activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    modules = [module for ends in pairwise(sizes) for module in (nn.Linear(*ends), activation())]
    return nn.Sequential(*modules[:-1])


def descend(network, loss, batches, *, cosine_steps=None, max_norm=None, **adam) -> list[torch.Tensor]:
    """Take a step of Adam on ``loss(*batch)`` for each batch, and return each step's loss."""
    optimizer = torch.optim.Adam(network.parameters(), **adam)
    scheduler = cosine_steps and torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, cosine_steps)
    losses = []
    for batch in batches:
        value = loss(*batch)
        optimizer.zero_grad()
        value.backward()
        if max_norm:
            nn.utils.clip_grad_norm_(network.parameters(), max_norm)
        optimizer.step()
        if scheduler:
            scheduler.step()
        losses.append(value.detach())
    return losses


def train_plainly(
    network, loss, numerator, denominator, orders, *, batch_size, penalty=None, **options
) -> list[torch.Tensor]:
    """Train on a loss of the two samples' outputs. ``orders`` yields each epoch's row numbers, for each sample."""

    def batches():
        for numerator_order, denominator_order in orders:
            shuffled = (numerator[numerator_order].split(batch_size), denominator[denominator_order].split(batch_size))
            yield from zip(*shuffled, strict=True)

    def batch_loss(*batch):
        # One forward pass for both samples, which is the faster of the two usual ways.
        value = loss(*network(torch.cat(batch)).view(2, -1))
        return value + penalty(network, *batch) if penalty else value

    return descend(network, batch_loss, batches(), **options)


# The path methods at their default paths, with those paths' derivatives worked out by hand. Each loss takes
# denominator rows x0, numerator rows x1, normal noise z, and times (rows, 1) in rising order.


def _timed(network, x, *times):
    return pi * network(torch.cat([x, *(hand(pi * time) for time in times for hand in (torch.cos, torch.sin))], 1))


def _time_score_matching(network, x, t, weight, weight_rate):
    t = t.clone().requires_grad_()
    score = _timed(network, x, t)
    (slope,) = torch.autograd.grad(score.sum(), t, create_graph=True)
    return (weight * (slope + score**2 / 2) + weight_rate * score).mean()


def _bridge(x0, x1, z, t):
    """Return a point of the bridge of variance 2, and the standard deviation of its noise."""
    sigma = (pi * t).sin() / 2**0.5
    return x0.lerp(x1, (1 - (pi * t).cos()) / 2) + sigma * z, sigma


def dre_infinity_loss(network, x0, x1, z, t):
    cosine, sine = (pi / 2 * t).cos(), (pi / 2 * t).sin()
    start = _timed(network, x0, torch.zeros_like(t)).mean()
    return start + _time_score_matching(network, cosine * x0 + sine * x1, t, cosine**2, -pi * cosine * sine)


def diffusion_bridge_loss(network, x0, x1, z, t):
    x, sigma = _bridge(x0, x1, z, t)
    return _time_score_matching(network, x, t, sigma**2, pi / 2 * (2 * pi * t).sin())


def secant_loss(network, x0, x1, z, start, t):
    start = torch.where(torch.arange(len(t), device=t.device)[:, None] % 2 == 0, t, start)
    x, sigma = _bridge(x0, x1, z, t)
    u, slope = torch.func.jvp(lambda end: _timed(network, x, start, end), (t.clone(),), (torch.ones_like(t),))
    rate, sigma_rate = pi / 2 * (pi * t).sin(), pi * (pi * t).cos() / 2**0.5
    target = sigma_rate * (z**2 - 1) + rate * z * (x1 - x0)
    variance = 2 * sigma_rate**2 + rate**2 * (x1 - x0).square().mean()
    return ((sigma * (u + (t - start) * slope.detach()) - target) ** 2 / variance).mean()


PATH_LOSSES = {"dre_infinity": dre_infinity_loss, "diffusion_bridge": diffusion_bridge_loss, "secant": secant_loss}
