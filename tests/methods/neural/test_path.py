"""Path methods against closed forms, plain autograd and the plain loop."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import dre_bench
from benchmarks.plain import PATH_LOSSES, descend, perceptron
from dre_bench import InputError, PathMethod, make_method, use
from dre_bench.cli.main import app
from dre_bench.methods.diffusion_bridge import DiffusionBridge
from dre_bench.methods.neural.fused_perceptron import FusedEngine, layers_of
from dre_bench.methods.neural.modules import seeded
from dre_bench.methods.neural.random_choices import RandomChoices
from dre_bench.methods.neural.timed_network import TimedNetwork
from dre_bench.plugins.registry import find
from tests.helpers import BRIEF_PATH, RIVALS
from tests.methods.neural.test_trainer import SMALL, plain_network, samples_for

M = 1.5  # the oracles take the denominator N(0, 1) and the numerator N(M, 1)


def as_network(formula):
    """Turn a formula of x and times into what the trainer would pass: a function of x, cos πt and sin πt."""

    def network(inputs):
        times = 0.5 + torch.atan2(-inputs[..., 1::2], inputs[..., 2::2]) / torch.pi
        return formula(inputs[..., :1], *times.split(1, -1)) / torch.pi

    return network


def loss_of(method, formula, rows=200_000):
    rng = np.random.default_rng(0)
    batch = torch.tensor(rng.normal([[[M]], [[0]]], size=(1, 2, rows, 1)))
    return method.held_out_loss(
        as_network(formula), batch, torch.tensor(method.draw_noise(rows, 1, rng)[None]).double()
    )


def time_score(x, t):
    """That of N(M t, 1)."""
    return M * (x - M * t)


def secant(x, start, end):
    return M * (x - M * (start + end) / 2)


@pytest.mark.parametrize(("name", "least"), [("dre_infinity", -(M**2) / 3), ("diffusion_bridge", -(M**2) / 6)])
def test_the_true_time_score_has_its_closed_form_loss(name, least):
    assert loss_of(find("method", name)(clock="linear"), time_score).item() == pytest.approx(least, abs=0.015)


@pytest.mark.parametrize("by_differences", [True, False])
def test_the_true_secant_and_its_derivative_give_the_time_score(by_differences):
    x, start, end = torch.tensor(np.random.default_rng(0).random((3, 1, 50, 1)))
    u, slope = TimedNetwork(as_network(secant), by_differences).with_derivative(x, start, end, detach=True)
    torch.testing.assert_close(u + (end - start) * slope, time_score(x, end))


def log_density(method, x, t):
    """Every path between two unit normals is normal."""
    a, b, sigma = method.path(t)
    variance = a**2 + b**2 + sigma**2
    return -((x - M * b) ** 2) / (2 * variance) - variance.log() / 2


def distance_from_rest(method, formula):
    """Return the largest slope of the loss along a few smooth changes to a formula. At the optimum it is 0."""
    changes = torch.zeros(4, dtype=torch.float64, requires_grad=True)

    def changed(x, *times):
        terms = [1, x, times[-1], x * times[0]]
        return formula(x, *times) + sum(change * term for change, term in zip(changes, terms, strict=True))

    return torch.autograd.grad(loss_of(method, changed, 100_000), changes)[0].abs().max()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("time_score", {"variance": 1.0}),
        ("dre_infinity", {}),
        ("diffusion_bridge", {}),
        ("diffusion_bridge", {"variance": 1.0, "dequantization": 0.5, "draws": 2}),
    ],
)
def test_each_loss_is_at_rest_at_the_true_time_score(name, params):
    method = find("method", name)(**params)

    def truth(x, t):
        return (log_density(method, x, t + 1e-5) - log_density(method, x, t - 1e-5)) / 2e-5

    assert distance_from_rest(method, truth) < 0.1 * distance_from_rest(method, lambda x, t: truth(x, t) / 2)


@pytest.mark.parametrize("params", [{}, {"clock": "linear", "variance": 1.0, "dequantization": 0.5}])
def test_the_secant_loss_is_at_rest_at_the_true_secant_and_not_at_the_time_score(params):
    method = find("method", "secant")(**params)

    def truth(x, start, end):
        start, end = start - 1e-7, end + 1e-7
        return (log_density(method, x, end) - log_density(method, x, start)) / (end - start)

    at_time_score = distance_from_rest(method, lambda x, start, end: truth(x, end, end))
    assert distance_from_rest(method, truth) < 0.1 * at_time_score


@pytest.mark.parametrize("nodes", [1, 7])
@pytest.mark.parametrize(("name", "formula"), [("dre_infinity", time_score), ("secant", secant)])
def test_the_read_out_gives_the_true_log_ratio_in_as_many_evaluations_as_nodes(name, formula, nodes):
    x, calls = np.linspace(-2, 3, 11)[:, None], []

    def network(inputs):
        calls.append(len(inputs))
        return as_network(formula)(torch.from_numpy(inputs)).numpy()

    log_ratio = find("method", name)(nodes=nodes).read_log_ratio(network, x)
    np.testing.assert_allclose(log_ratio, M * x[:, 0] - M**2 / 2, atol=1e-12)
    assert calls == [len(x)] * nodes


@pytest.mark.parametrize("by_differences", [True, False])
@pytest.mark.parametrize("detach", [True, False])
@pytest.mark.parametrize("outputs", [1, 3])
def test_time_derivatives_and_their_gradients_match_autograd(outputs, detach, by_differences):
    with seeded(0):
        module, x, (start, end) = perceptron([7, 16, outputs], nn.SiLU), torch.randn(1, 40, 3), torch.rand(2, 1, 40, 1)
    engine = FusedEngine([torch.tensor(layer[None]) for layer in layers_of(module)], "silu", rounded=False)
    value, slope = TimedNetwork(engine.forward, by_differences).with_derivative(x, start, end, detach=detach)
    gradient = engine.gradient((value + slope).square().mean())

    exact = partial(TimedNetwork(module, False), x, start)
    true_value, true_slope = torch.func.jvp(exact, (end.clone(),), (torch.ones_like(end),))
    (true_value + (true_slope.detach() if detach else true_slope)).square().mean().backward()
    # A one-sided difference in float32 keeps about three digits.
    assert_close = partial(torch.testing.assert_close, rtol=0, atol=3e-3 if by_differences else 1e-5)
    assert_close(value, true_value)
    assert_close(slope, true_slope)
    assert slope.requires_grad is not detach
    for found, linear in zip(gradient.layers, module[::2], strict=True):
        assert_close(found[0], torch.column_stack([linear.weight.grad, linear.bias.grad]))


@pytest.mark.parametrize("by_differences", [True, False])
def test_a_derivative_can_be_taken_at_a_number(by_differences):
    _, slope = TimedNetwork(as_network(time_score), by_differences).with_derivative(torch.ones(1, 4, 1).double(), 1.0)
    assert slope.flatten().tolist() == pytest.approx([-(M**2)] * 4)


@pytest.mark.parametrize("container", [tuple, list])
def test_a_path_is_differentiated_term_by_term(container):
    t = torch.linspace(0, 1, 5).view(1, 5, 1)
    rates = PathMethod.derivative(lambda t: container([t**2, 1 - t, 0]), t)
    torch.testing.assert_close(rates, (2 * t, -torch.ones_like(t), torch.zeros_like(t)))


def test_nested_derivatives_give_the_second_derivative():
    t = torch.linspace(0, 1, 5).view(1, 5, 1)
    second = PathMethod.derivative(partial(PathMethod.derivative, lambda t: (t**3, 1 - t, 0)), t)
    torch.testing.assert_close(second, (6 * t, torch.zeros_like(t), torch.zeros_like(t)))


@pytest.mark.parametrize("by_differences", [True, False])
def test_a_target_computed_under_no_grad_gets_true_derivatives(by_differences):
    t = torch.linspace(0.1, 0.9, 5).double().view(1, 5, 1)
    with torch.no_grad():
        rate = PathMethod.derivative(torch.square, t)
        value, slope = TimedNetwork(as_network(time_score), by_differences).with_derivative(t, t)
    torch.testing.assert_close((rate, value, slope), (2 * t, time_score(t, t), torch.full_like(t, -(M**2))))
    assert not any(x.requires_grad for x in (rate, value, slope))


@pytest.mark.parametrize("network", [None, "residual"])
@pytest.mark.parametrize("name", RIVALS)
def test_a_stack_matches_its_plain_loop(name, network):
    method = find("method", name)(**SMALL, epoch_size=64, holdout=0, averaging=0, history=True, network=network)
    stack = [samples_for(seed) for seed in range(2)]
    for seed, fitted in enumerate(method.fit_many(stack, range(2), "cpu")):
        choices = RandomChoices(method, stack[seed], np.random.default_rng(seed))
        module, table = plain_network(method, choices), torch.tensor(np.concatenate(stack[seed])).float()
        batches = []
        for rows, noise in (choices.epoch() for _ in range(method.epochs)):
            z, *times = torch.tensor(noise[:, 0]).split([3, *[1] * method.time_inputs], 1)
            batches += zip(*(x.split(32) for x in (table[rows[1]], table[rows[0]], z, *times)), strict=True)
        loss = partial(PATH_LOSSES[name], module)
        losses = descend(module, loss, batches, max_norm=method.max_gradient_norm, lr=method.learning_rate)
        np.testing.assert_allclose(fitted.history["loss"], losses, atol=5e-4)

        def trained(x, module=module):
            return module(torch.tensor(x).float()).detach().numpy()

        expected = method.read_log_ratio(trained, stack[seed].numerator)
        np.testing.assert_allclose(fitted.log_ratio(stack[seed].numerator), expected, atol=2e-3)


def test_time_score_fits_what_release_0_3_fitted():
    samples = samples_for(0)
    model = make_method("time_score", epochs=30, hidden=(16, 10)).fit(*samples, seed=0)
    released = [-0.23649, -0.37539, -0.54739, -0.54782]
    np.testing.assert_allclose(model.log_ratio(samples.numerator[:4]), released, atol=5e-5)


def test_a_loss_sees_its_draws_the_progress_and_the_same_held_out_noise_in_every_epoch():
    seen = []

    @dataclass(frozen=True)
    class Watching(DiffusionBridge):
        time_inputs = 2

        def loss(self, network, batch):
            seen.append(batch)
            return network(self.point(batch, batch.time), *batch.times).square()

    Watching(hidden=(4,), epochs=2, epoch_size=20, batch_size=10, draws=3).fit(*samples_for(0), seed=0)
    assert [batch.progress for batch in seen] == [0, 0.25, 1, 0.5, 0.75, 1]
    first = seen[0]
    assert [len(x[0].unique(dim=0)) for x in (first.numerator, first.noise, first.time)] == [10, 30, 30]
    assert (first.times[0] <= first.times[1]).all()
    assert seen[2].noise.equal(seen[5].noise)
    assert seen[2].time.equal(seen[5].time)
    assert not first.noise.equal(seen[3].noise)


def test_a_loss_that_averages_over_trials_is_refused():
    class Pooled(DiffusionBridge):
        def loss(self, network, batch):
            return super().loss(network, batch).mean()

    with pytest.raises(ValueError, match="keep the trials on its first axis"):
        make_method(Pooled).fit(*samples_for(0))


@pytest.mark.parametrize("name", RIVALS)
def test_rows_that_are_too_wide_are_declined_with_the_reason(name):
    assert find("method", name)().declines(*samples_for(0, dim=1000), split=None) is None
    with pytest.raises(InputError, match=r"would take minutes.*at most 1,000 columns"):
        make_method(name).fit(*samples_for(0, dim=1001))


def test_the_template_is_short_and_passes_the_check(folder):
    assert not app(["new", "path", "my_path"], standalone_mode=False)
    assert len((folder / "methods/my_path.py").read_text("utf-8").splitlines()) <= 50
    assert dre_bench.check(use("my_path", **BRIEF_PATH, epochs=12)) == {}
