"""Derivatives of networks with BatchNorm or attention, and the refusal of networks that mix their rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.plain import PATH_LOSSES, descend
from dre_bench import InputError, make_dataset, make_method
from dre_bench.methods.diffusion_bridge import DiffusionBridge
from dre_bench.methods.neural.random_choices import RandomChoices
from dre_bench.plugins.registry import find
from tests.helpers import RIVALS
from tests.methods.neural.test_networks import STEPWISE, Penalised, slope_penalty
from tests.methods.neural.test_trainer import assert_matches_plain_loop, plain_network, samples_for

BRIEF = {"epochs": 2, "epoch_size": 32, "batch_size": 16, "nodes": 2}
PATHS = ["time_score", *RIVALS]


def manuals_network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 32), nn.BatchNorm1d(32), nn.SiLU(), nn.Dropout(0.1), nn.Linear(32, outputs))


def around(layer):
    def my_network(inputs, outputs):
        # A bias before BatchNorm has a gradient of pure rounding noise, which Adam would magnify.
        return nn.Sequential(nn.Linear(inputs, 8, bias=False), layer(), nn.Tanh(), nn.Linear(8, outputs))

    return my_network


class Functional(nn.BatchNorm1d):
    def forward(self, x):
        return nn.functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, self.training)


class Unstackable(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x if x.isfinite().all() else x.nan_to_num())


class Formula(nn.Module):
    """A layer that is ``formula``, in training and unless ``only_in_training`` in evaluation too."""

    def __init__(self, formula, *, only_in_training=False):
        super().__init__()
        self.formula = formula
        self.only_in_training = only_in_training

    def forward(self, x):
        return x if self.only_in_training and not self.training else self.formula(x)


class Gated(nn.Module):
    """It starts as the identity, and mixes rows only once its gate has moved."""

    def __init__(self):
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, x):
        return x + self.gate * x.mean(0)


def over_tokens(layer):
    return nn.Sequential(nn.Unflatten(1, (2, 4)), layer, nn.Flatten())


def attention(dropout=0.0):
    return over_tokens(nn.TransformerEncoderLayer(4, 2, 8, dropout, "gelu", batch_first=True))


def self_attention(x):
    heads = x.view(-1, 1, 2, 4)
    return nn.functional.scaled_dot_product_attention(heads, heads, heads).flatten(1)


def centred(x):
    return x - x.mean(0)


def plain_batches(method, samples, choices):
    table = torch.tensor(np.concatenate(samples)).float()
    batches = []
    for rows, noise in (choices.epoch() for _ in range(method.epochs)):
        z, *times = torch.tensor(noise[:, 0]).split([3, *[1] * method.time_inputs], 1)
        parts = (table[rows[1]], table[rows[0]], z, *times)
        batches += zip(*(part.split(method.batch_size) for part in parts), strict=True)
    return batches


def assert_has_plain_losses(name, network, loss):
    """``loss`` takes the method, a trial's module and a batch."""
    method = find("method", name)(**STEPWISE, epoch_size=64, averaging=0, network=network)
    stack = [samples_for(seed) for seed in range(2)]
    for seed, fitted in enumerate(method.fit_many(stack, range(2), "cpu")):
        choices = RandomChoices(method, stack[seed], np.random.default_rng(seed))
        module = plain_network(method, choices)
        batches = plain_batches(method, stack[seed], choices)
        with sdpa_kernel(SDPBackend.MATH):
            losses = descend(module, partial(loss, method, module), batches, max_norm=method.max_gradient_norm, lr=0.01)
        np.testing.assert_allclose(fitted.history["loss"], losses, atol=5e-4)


@pytest.mark.parametrize("norm", [nn.BatchNorm1d, Functional, Unstackable])
@pytest.mark.parametrize("name", RIVALS)
def test_batch_norm_is_differentiated_with_the_statistics_of_the_path_held_fixed(name, norm):
    def loss(method, module, denominator, numerator, z, *times):
        first, layer, _, last = module
        a, b, sigma = method.path(times[-1])
        waves = [wave(torch.pi * time) for time in times for wave in (torch.cos, torch.sin)]
        units = first(torch.cat([a * denominator + b * numerator + sigma * z, *waves], 1))

        def by_hand(inputs):
            standard = (first(inputs) - units.mean(0)) / (units.var(0, correction=0) + 1e-5).sqrt()
            return last((layer.weight * standard + layer.bias).tanh())

        return PATH_LOSSES[name](by_hand, denominator, numerator, z, *times)

    assert_has_plain_losses(name, around(partial(norm, 8)), loss)


def test_the_manuals_network_learns_a_shifted_normal():
    draw = make_dataset("gaussian_shift", dim=2, shift=1.5).draw(seed=0, trial=0)
    model = make_method("dre_infinity", network=manuals_network, epochs=6, learning_rate=0.01, averaging=0.9)
    truth = np.concatenate(draw.true_log_ratio)
    error = model.fit(*draw.train).log_ratio(np.concatenate(draw.test)) - truth
    assert np.abs(error).mean() < np.abs(truth).mean() / 4


@pytest.mark.parametrize(
    "layer",
    [lambda: over_tokens(nn.BatchNorm1d(2)), partial(nn.BatchNorm1d, 8, affine=False, momentum=None), attention],
    ids=["channels", "cumulative", "attention"],
)
def test_a_loss_gets_each_rows_own_derivative_in_reverse_and_in_forward_mode(layer):
    @dataclass(frozen=True)
    class Comparing(DiffusionBridge):
        def loss(self, network, batch):
            x, t = self.point(batch, batch.time), batch.time.clone()
            _, forward = torch.func.jvp(partial(network, x), (t,), (torch.ones_like(t),))
            _, reverse = network.with_derivative(x, t)
            one_row = (network(x[:, :1], t[:, :1] + 1e-3) - network(x[:, :1], t[:, :1] - 1e-3)) / 2e-3
            torch.testing.assert_close(forward, reverse, rtol=0, atol=1e-4)
            torch.testing.assert_close(one_row, reverse[:, :1], rtol=0, atol=1e-2)
            return forward.square()

    Comparing(**BRIEF, network=around(layer)).fit(*samples_for(0), seed=0)


@pytest.mark.parametrize("params", [{"epoch_size": 17}, {"precision": "bfloat16"}, {"draws": 2}], ids=str)
def test_batch_norm_takes_a_last_batch_of_one_row_and_other_settings(params):
    samples = samples_for(0)
    model = make_method("dre_infinity", **BRIEF | params, network=manuals_network).fit(*samples)
    assert 0 < model.log_ratio(samples.numerator).std() < np.inf


def test_a_trial_with_batch_norm_is_the_same_in_a_stack_that_others_leave():
    network = around(lambda: nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(0.1)))
    method = DiffusionBridge(**BRIEF | {"epochs": 8}, network=network, patience=1, learning_rate=0.1, averaging=0)
    stack = [samples_for(seed) for seed in range(3)]
    together = method.fit_many(stack, range(3), "cpu")
    assert len({fitted.details["epoch"] for fitted in together}) > 1, "trials must leave at different times"
    for seed, (samples, fitted) in enumerate(zip(stack, together, strict=True)):
        alone = method.fit(*samples, seed=seed)
        np.testing.assert_allclose(alone.log_ratio(samples[0]), fitted.log_ratio(samples[0]), atol=2e-3)


ALWAYS_MIXING = {
    "centring": partial(Formula, centred),
    "detached centring": partial(Formula, lambda x: x - x.detach().mean(0)),
    "earlier rows": partial(Formula, lambda x: x.cumsum(0)),
    "closed gate": Gated,
    "no running statistics": partial(nn.BatchNorm1d, 8, track_running_stats=False),
    "attention across rows": partial(nn.TransformerEncoderLayer, 8, 2, 8),
    "tokens taken for the batch": lambda: over_tokens(nn.TransformerEncoderLayer(4, 2, 8)),
}


@pytest.mark.parametrize("kind", ALWAYS_MIXING)
@pytest.mark.parametrize("name", ["dre_infinity", "flow_matching"])
def test_a_network_that_mixes_rows_is_refused_by_name(name, kind):
    with pytest.raises(InputError, match="my_network lets the rows of a batch affect each other in evaluation"):
        make_method(name, network=around(ALWAYS_MIXING[kind]), epochs=1).fit(*samples_for(0))


@pytest.mark.parametrize("name", PATHS)
def test_mixing_in_training_alone_is_refused_by_path_methods_alone(name):
    network = around(lambda: nn.Sequential(nn.BatchNorm1d(8), Formula(centred, only_in_training=True)))
    with pytest.raises(InputError, match="my_network lets the rows of a batch affect each other in training"):
        make_method(name, network=network, epochs=1).fit(*samples_for(0))
    for other in ("gan", "flow_matching"):
        make_method(other, network=network, epochs=1).fit(*samples_for(0))


@pytest.mark.parametrize(
    "layer",
    [
        nn.RReLU,
        partial(nn.AlphaDropout, 0.2),
        partial(nn.GroupNorm, 2, 8),
        partial(attention, dropout=0.1),
        partial(Formula, lambda x: x + torch.randn_like(x), only_in_training=True),
        lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(8, 8)),
    ],
    ids=["rrelu", "alpha dropout", "group norm", "attention with dropout", "noise", "spectral norm"],
)
def test_randomness_and_state_are_not_taken_for_mixing(layer):
    samples = samples_for(0)
    model = make_method("dre_infinity", **BRIEF, network=around(layer)).fit(*samples)
    assert 0 < model.log_ratio(samples.numerator).std() < np.inf


@pytest.mark.parametrize("name", RIVALS)
def test_a_path_method_on_attention_matches_its_plain_loop(name):
    def loss(method, module, *batch):
        return PATH_LOSSES[name](module, *batch)

    assert_has_plain_losses(name, around(partial(Formula, self_attention)), loss)


def test_a_gradient_penalty_on_attention_matches_the_plain_loop():
    def penalty(*arguments):
        with sdpa_kernel(SDPBackend.MATH):
            return slope_penalty(*arguments)

    method = Penalised(**STEPWISE, network=around(partial(Formula, self_attention)))
    assert_matches_plain_loop(method, penalty=penalty)


def test_a_transformer_layer_takes_a_gradient_penalty_and_torchs_settings_are_restored():
    samples = samples_for(0)
    model = Penalised(network=around(attention), epochs=2).fit(*samples, seed=0)
    assert 0 < model.log_ratio(samples.numerator).std() < np.inf
    assert torch.backends.mha.get_fastpath_enabled()
    assert torch.backends.cuda.flash_sdp_enabled()
