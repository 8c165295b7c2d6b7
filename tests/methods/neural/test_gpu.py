"""The trainer on a CUDA device. Without one, most cases run on the CPU by the branches that a GPU takes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import dre_bench
from dre_bench import use
from dre_bench.bench.harness.slots import LocalSlot
from dre_bench.common.errors import is_out_of_memory
from dre_bench.methods.neural import arithmetic
from dre_bench.methods.neural.module_engine import ModuleEngine
from dre_bench.methods.neural.modules import Blueprint
from dre_bench.methods.neural.trainer import _Loop
from dre_bench.plugins.registry import find
from tests.helpers import LOSSES, NETWORKS, RIVALS, tiny_suite, write
from tests.methods.neural.test_networks import STEPWISE, Penalised, batch_norm, slope_penalty
from tests.methods.neural.test_trainer import SMALL, assert_matches_plain_loop, samples_for

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def device(monkeypatch):
    if torch.cuda.is_available():
        return "cuda"
    monkeypatch.setattr(arithmetic, "_on_host", lambda tensor: False)
    return "cpu"


@pytest.mark.parametrize("name", LOSSES)
def test_stack_matches_the_plain_loop(name, device):
    assert_matches_plain_loop(find("method", name)(**SMALL, holdout=0, history=True, learning_rate=0.01), device=device)


@pytest.mark.parametrize("name", NETWORKS)
def test_early_stopping_agrees_with_the_cpu(name, request):
    """MINE's loss ignores the log ratio's level. Without a decay, Adam follows rounding noise in that direction."""
    method = find("method", name)(hidden=(16, 10), epochs=30, patience=2, learning_rate=0.02, batch_size=32)
    method = replace(method, weight_decay=0.01)
    stack = [samples_for(seed) for seed in range(5)]
    on_cpu = method.fit_many(stack, range(5), "cpu")
    on_gpu = method.fit_many(stack, range(5), request.getfixturevalue("device"))
    for samples, expected, fitted in zip(stack, on_cpu, on_gpu, strict=True):
        assert fitted.details == expected.details
        np.testing.assert_allclose(fitted.ratio(samples[0]), expected.ratio(samples[0]), rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("name", ["gan", "contrastive", "flow_matching", *RIVALS])
def test_a_stack_on_paired_data_agrees_with_single_fits_on_the_cpu(name, request):
    method = find("method", name)(hidden=(16, 10), epochs=3, batch_size=32)
    method = replace(method, epoch_size=64) if name in RIVALS else method
    stack = [samples_for(seed) for seed in range(2)]
    alone = [method.fit(*samples, seed=seed, split=1) for seed, samples in enumerate(stack)]
    together = method.fit_many(stack, range(2), request.getfixturevalue("device"), split=1)
    for samples, expected, fitted in zip(stack, alone, together, strict=True):
        np.testing.assert_allclose(fitted.ratio(samples[0]), expected.ratio(samples[0]), rtol=1e-2)


@pytest.mark.parametrize("network", ["residual", "convolutional", batch_norm])
def test_a_stack_of_modules_matches_the_plain_loop(network, device):
    assert_matches_plain_loop(find("method", "gibbs_kl")(**STEPWISE, network=network), dim=16, device=device)


@pytest.mark.parametrize("network", [None, "residual"])
def test_a_gradient_penalty_matches_the_plain_loop(network, device):
    assert_matches_plain_loop(Penalised(**STEPWISE, network=network), device=device, penalty=slope_penalty)


def test_bfloat16_follows_float32(device):
    samples = samples_for(0)
    exact, rounded = (
        find("method", "alpha_div")(epochs=10, holdout=0, precision=precision)
        .fit_many([samples], [0], device)[0]
        .log_ratio(samples[0])
        for precision in ("float32", "bfloat16")
    )
    assert 0 < np.abs(exact - rounded).max() < 0.1 * exact.std()


@needs_gpu
def test_steps_do_not_wait_for_the_device(monkeypatch):
    epochs = []

    def strict_epoch(loop, *batches, epoch=_Loop._epoch):
        torch.cuda.set_sync_debug_mode("error" if epochs else "default")  # the first allocates the buffers
        try:
            epochs.append(epoch(loop, *batches))
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return epochs[-1]

    monkeypatch.setattr(_Loop, "_epoch", strict_epoch)
    find("method", "alpha_div")(**SMALL, holdout=0, history=True).fit_many([samples_for(0)], [0], "cuda")
    assert len(epochs) == SMALL["epochs"]


@needs_gpu
@pytest.mark.real_workers
def test_run_shares_the_work_and_narrows_a_stack_that_is_too_wide(folder):
    write(
        "methods/greedy.py",
        """
        import torch
        from dre_bench.methods.gibbs_kl import GibbsKL

        class Greedy(GibbsKL):
            def fit_many(self, samples, seeds, device):
                if len(samples) > 2 and device == "cuda":
                    torch.empty(2**42, device=device)
                return super().fit_many(samples, seeds, device)
        """,
    )
    suite = tiny_suite([use("greedy", epochs=3), "ulsif"], trials=4)
    on_gpu, on_cpu = (dre_bench.run(suite, devices=devices, jobs=1, out=devices) for devices in ("auto", "cpu"))
    pd.testing.assert_frame_equal(on_gpu, on_cpu, rtol=1e-3)
    fits = pd.read_csv("auto/fits.csv").groupby("method").agg({"device": set, "stack": "max"})
    assert fits.loc["greedy"].tolist() == [{torch.cuda.get_device_name()}, 2]
    assert fits.loc["ulsif", "device"] == {"cpu"}


@pytest.fixture(params=["none", "tf32"])
def global_precision(request):
    before, torch.backends.fp32_precision = torch.backends.fp32_precision, request.param
    yield
    torch.backends.fp32_precision = before


def test_training_never_uses_tf32_and_the_users_setting_returns(global_precision):
    def precisions():
        return torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision

    seen, before = [], precisions()

    class Watching(nn.Linear):
        def forward(self, x):
            seen.extend(precisions() * self.training)
            return super().forward(x)

    find("method", "gan")(network=Watching, epochs=1).fit_many([samples_for(0)], [0], "cpu")
    assert seen
    assert "tf32" not in seen
    assert precisions() == before
    assert before[0] == "tf32"  # torch's default for convolutions


def test_plain_tensor_attributes_follow_their_module_to_the_device():
    class Scaled(nn.Linear):
        def __init__(self, inputs, outputs):
            super().__init__(inputs, outputs)
            self.scale, self.shifts = torch.ones(inputs), [torch.zeros(inputs)]

        def forward(self, x):
            return super().forward(x * self.scale + self.shifts[0])

    engine = ModuleEngine(Blueprint(Scaled, 3, 1), [0, 1], "meta")
    assert engine.obstacle is None
    assert engine.forward(torch.empty(2, 5, 3, device="meta")).is_meta


@pytest.mark.parametrize("norm", [nn.BatchNorm1d, nn.LayerNorm, nn.PReLU])
def test_bfloat16_takes_a_layer_without_a_bias_before_one_in_float32(norm, device):
    def network(inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, 8, bias=False), norm(8), nn.Tanh(), nn.Linear(8, outputs))

    samples = samples_for(0)
    exact, rounded = (
        find("method", "gan")(network=network, epochs=3, holdout=0, precision=precision)
        .fit_many([samples], [0], device)[0]
        .log_ratio(samples[0])
        for precision in ("float32", "bfloat16")
    )
    assert 0 < np.abs(exact - rounded).max() < 0.1 * exact.std()


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (torch.AcceleratorError("CUDA error: out of memory"), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"), True),
        (torch.AcceleratorError("CUDA error: an illegal memory access was encountered"), False),
    ],
)
def test_a_gpus_ways_of_lacking_memory_are_known(error, expected):
    assert is_out_of_memory(error) is expected


def test_a_gpu_worker_is_replaced_after_an_error_of_the_device_and_no_other():
    slot = LocalSlot("0")

    def worker_after(code):
        assert slot.call((bool,), (exec, code), None).status == "error"
        return slot.call((bool,), (eval, "__import__('os').getpid()"), None)

    try:
        first = worker_after("typo")
        assert worker_after("raise RuntimeError('shapes cannot be multiplied')") == first
        assert worker_after("raise RuntimeError('CUDA error: device-side assert triggered')") != first
    finally:
        slot.close()
