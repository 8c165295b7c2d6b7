"""Our methods beside the plain PyTorch loop and PyPI densratio: python -m benchmarks.peers.

Both sides get one thread, the same rows and the same grids, and take turns, so that a noisy machine
treats them alike. Times are CPU time, or wall time on a GPU.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 - loads its BLAS, so that the thread limit reaches it
import torch
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.plain import PATH_LOSSES, descend, perceptron, train_plainly
from dre_bench import Draw, PathMethod, Sides, make_dataset, make_method
from dre_bench.methods.alpha_div import AlphaDiv
from dre_bench.plugins.registry import find
from dre_bench.suites.table5 import SUITE

_SETTINGS = {row.label or row.target: dict(row.params) for row in SUITE.methods}


def _draw(dim: int, seed: int) -> Draw:
    return make_dataset("gaussian_shift", dim=dim, rows=1000).draw(seed=seed, trial=0)


def _timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    clock = time.perf_counter if torch.cuda.is_initialized() else time.process_time
    start = clock()
    result = function(*arguments, **options)
    return clock() - start, result


def _row(title: str, ours: list[float], theirs: list[float], digits: int = 1) -> list[str]:
    gains = np.divide(theirs, ours)
    spread = f"{np.median(gains):.{digits}f}× ({gains.min():.{digits}f} to {gains.max():.{digits}f})"
    return [title, f"{1e3 * np.median(ours):.1f}", f"{1e3 * np.median(theirs):.1f}", spread]


def _plain_trial(method: AlphaDiv, samples: Sides, device: str) -> None:
    numerator, denominator = (torch.tensor(side, dtype=torch.float32, device=device) for side in samples)
    columns = numerator.shape[1]
    network = perceptron([columns, *method.hidden, 1]) if method.is_fused else method.network(columns, 1, method.hidden)
    network.to(device)
    orders = ([torch.randperm(len(side), device=device) for side in samples] for _ in range(method.epochs))
    losses = train_plainly(
        network, method.loss, numerator, denominator, orders, batch_size=method.batch_size, lr=method.learning_rate
    )
    losses[-1].item()  # waits for a GPU


def _plain_path_trial(name: str, method: PathMethod, samples: Sides, device: str) -> None:
    x1, x0 = (torch.tensor(side, dtype=torch.float32, device=device) for side in samples)
    size, columns = method.batch_size, x0.shape[1]
    inputs, outputs = method.network_ends(columns)
    network = perceptron([inputs, *method.hidden, outputs], torch.nn.SiLU).to(device)

    def batch() -> list[torch.Tensor]:
        rows = [side[torch.randint(len(side), (size,), device=device)] for side in (x0, x1)]
        times = torch.rand(size, method.time_inputs, device=device).sort().values
        return [*rows, torch.randn(size, columns, device=device), *times.split(1, 1)]

    batches = (batch() for _ in range(method.epochs * method.epoch_size // size))
    loss = partial(PATH_LOSSES[name], network)
    descend(network, loss, batches, max_norm=method.max_gradient_norm, lr=method.learning_rate)[-1].item()


def _against_plain_loop(
    title: str, method: Any, plain_trial: Callable[..., None], dim: int, device: str, rounds: int
) -> list[str]:
    width = method.stack_size(device)
    samples = [_draw(dim, seed).train for seed in range(width)]
    ours, theirs = [], []
    for _ in range(rounds + 1):
        ours.append(_timed(method.fit_many, samples, range(width), device)[0] / width)
        theirs.append(np.mean([_timed(plain_trial, method, pair, device)[0] for pair in samples[:3]]))
    return _row(f"{title}, d={dim}, {method.precision}, stack of {width}", ours[1:], theirs[1:])  # the first warms up


def neural(dim: int, device: str, precision: str, rounds: int, **changes: Any) -> list[str]:
    """Time Table 5's α-Div, from arrays to trained networks."""
    settings = _SETTINGS["alpha_div"]
    method = AlphaDiv(**{**settings, "epochs": settings["epochs"].values[dim], "precision": precision, **changes})
    title = f"alpha_div, {changes.get('network', 'fused')}"
    return _against_plain_loop(title, method, _plain_trial, dim, device, rounds)


def path(name: str, dim: int, device: str, precision: str, rounds: int) -> list[str]:
    """Time 100 steps of a path method at its defaults. Only ours also averages the weights."""
    method = find("method", name)(epochs=5, holdout=0, precision=precision)
    return _against_plain_loop(name, method, partial(_plain_path_trial, name), dim, device, rounds)


def activation(name: str, dim: int, device: str, precision: str, rounds: int) -> list[str]:
    """Time a stack of a method's perceptrons with ReLU, and then with SiLU."""
    method = find("method", name)(epochs=10, holdout=0, precision=precision)
    width = method.stack_size(device)
    samples = [_draw(dim, seed).train for seed in range(width)]
    fits = [replace(method, hidden_activation=choice).fit_many for choice in ("relu", "silu")]
    seconds = [[_timed(fit, samples, range(width), device)[0] / width for fit in fits] for _ in range(rounds + 1)]
    return _row(f"{name}, d={dim}, {precision}, stack of {width}", *zip(*seconds[1:], strict=True), digits=2)


def kernel(name: str, dim: int, rounds: int) -> list[str]:
    """Time a kernel method and densratio's, and score both on fresh rows by the loss that the method minimises."""
    from densratio import densratio

    def held_out_loss(ratio: Callable[[np.ndarray], np.ndarray], test: Sides) -> float:
        numerator, denominator = map(ratio, test)
        if name == "ulsif":
            return np.mean(denominator**2) / 2 - numerator.mean()
        return denominator.mean() - np.log(numerator.clip(1e-12)).mean()

    settings = _SETTINGS[name]
    options = {"method": {"ulsif": "uLSIF", "kliep": "KLIEP"}[name], "sigma": list(map(float, settings["sigma"]))}
    options |= {"lambda_": list(settings["ridge"])} if name == "ulsif" else {}
    ours, theirs, losses = [], [], []
    for seed in range(rounds + 1):
        draw = _draw(dim, seed)
        seconds, model = _timed(make_method(name, **settings).fit, *draw.train, seed=seed)
        ours.append(seconds)
        np.random.seed(seed)  # noqa: NPY002 - densratio draws its centres from the global generator
        seconds, peer = _timed(densratio, *draw.train, kernel_num=100, verbose=False, **options)
        theirs.append(seconds)
        losses.append([held_out_loss(ratio, draw.test) for ratio in (model.ratio, peer.compute_density_ratio)])
    error = np.diff(losses).std(ddof=1) / len(losses) ** 0.5
    scores = "{:.3f} / {:.3f}".format(*np.mean(losses, 0)) + f" (± {error:.3f})"
    return [*_row(f"{name}, d={dim}", ours[1:], theirs[1:]), scores]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda times the networks only")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32", help="of our networks")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    device, rounds = arguments.device, arguments.rounds
    torch.set_num_threads(1)
    with threadpool_limits(1):
        rows = [neural(dim, device, arguments.precision, rounds) for dim in (10, 100)]
        rows.append(neural(10, device, arguments.precision, rounds, network="residual", hidden=(64, 64), epochs=20))
        rows += [path(name, dim, device, arguments.precision, rounds) for name in PATH_LOSSES for dim in (10, 100)]
        costs = [activation(name, 10, device, arguments.precision, rounds) for name in ("gan", "time_score")]
        if device == "cpu":
            rows += [kernel(name, dim, rounds) for name in ("ulsif", "kliep") for dim in (10, 100)]
    header = ["fit", "ours, ms", "peer, ms", "speed-up: median (range)", "held-out loss, ours / peer (se of the gap)"]
    print(tabulate(rows, header[: len(rows[-1])], "github", disable_numparse=True), end="\n\n")
    print(tabulate(costs, ["fit", "ReLU, ms", "SiLU, ms", "cost: median (range)"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
