"""Any module and any loss on the stacked trainer, against the plain loop."""

import pickle
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import dre_bench
from dre_bench import InputError, NeuralMethod, make_method, use
from dre_bench.bench.scaffold import scaffold
from dre_bench.methods.gibbs_kl import GibbsKL
from dre_bench.methods.mine import MINE
from dre_bench.methods.neural.fused_perceptron import FusedEngine
from dre_bench.methods.neural.module_engine import ModuleEngine
from dre_bench.methods.neural.modules import Blueprint
from dre_bench.methods.neural.random_choices import RandomChoices
from dre_bench.methods.neural.stack import Stack
from dre_bench.plugins.registry import built_in_names, find
from tests.helpers import RIVALS, stored_fits, tiny_suite
from tests.methods.neural.test_trainer import SMALL, assert_matches_plain_loop, samples_for

STEPWISE = {**SMALL, "holdout": 0, "history": True, "learning_rate": 0.01}


def batch_norm(inputs, outputs):
    # A bias before BatchNorm has a gradient of pure rounding noise, which Adam would magnify.
    return nn.Sequential(nn.Linear(inputs, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, outputs))


def dropout(inputs, outputs):
    return nn.Sequential(nn.LazyLinear(16), nn.Tanh(), nn.Dropout(0.3), nn.Linear(16, outputs))


class Noisy(nn.Linear):
    def forward(self, x):
        return super().forward(x + 0.3 * torch.randn_like(x) * self.training)


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.isfinite().all() else x.nan_to_num())


class RandomFeatures(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(8, outputs)
        self.directions = torch.tensor(np.random.normal(size=(inputs, 8))).float()  # noqa: NPY002

    def forward(self, x):
        return super().forward((x @ self.directions).sin())


@dataclass(frozen=True)
class Penalised(GibbsKL):
    def training_loss(self, numerator, denominator, step):
        return self.loss(numerator, denominator) + slope_penalty(step.network, step.numerator, step.denominator)


def slope_penalty(network, numerator, denominator):
    rows = denominator.clone().requires_grad_()
    (slope,) = torch.autograd.grad(network(rows).sum(), rows, create_graph=True)
    return slope.square().sum(-1).mean(-1)


@pytest.mark.parametrize("network", [*built_in_names("network"), batch_norm, Branching, RandomFeatures])
def test_a_stack_of_modules_matches_the_plain_loop(network):
    assert_matches_plain_loop(GibbsKL(**STEPWISE, network=network), dim=16)


@pytest.mark.parametrize("network", [None, "residual", batch_norm])
def test_a_gradient_penalty_matches_the_plain_loop(network):
    assert_matches_plain_loop(Penalised(**STEPWISE, network=network), penalty=slope_penalty)


@pytest.mark.parametrize(("network", "decay"), [(None, 0.9), (None, 0), ("quadratic", 0.9)])
def test_mine_matches_its_papers_gradient(network, decay):
    def make_loss():
        means = []

        def loss(numerator, denominator):
            mean = denominator.exp().mean()
            means.append(mean.item())
            surrogate = mean / np.average(means, weights=decay ** np.arange(len(means))[::-1])
            return surrogate - surrogate.detach() + mean.detach().log() - numerator.mean()

        return loss

    # The last bias has no gradient but rounding noise at first, so Adam's steps on it are set by weight decay.
    method = MINE(**STEPWISE, network=network, decay=decay, weight_decay=0.1)
    assert_matches_plain_loop(method, make_loss=make_loss)


EARLY = {"hidden": (8,), "epochs": 25, "patience": 2, "learning_rate": 0.05, "batch_size": 32}
METHODS = {
    **{x: GibbsKL(**EARLY, network=x) for x in ("residual", "convolutional", batch_norm, dropout, Noisy)},
    "own features": GibbsKL(**EARLY, network=RandomFeatures),
    "mine": MINE(**EARLY),
    "penalty": Penalised(**EARLY, hidden_activation="tanh"),
}


@pytest.mark.parametrize("name", METHODS)
def test_a_trial_is_the_same_in_any_stack_pickles_and_leaves_global_state_alone(name):
    def state():
        return pickle.dumps((np.random.get_state(), random.getstate(), torch.get_rng_state().numpy()))  # noqa: NPY002

    stack, before = [samples_for(seed, dim=4) for seed in range(4)], state()
    together = METHODS[name].fit_many(stack, range(4), "cpu")
    assert len({fitted.details["epoch"] for fitted in together}) > 1, "trials must leave at different times"
    for seed, (samples, fitted) in enumerate(zip(stack, together, strict=True)):
        alone = pickle.loads(pickle.dumps(METHODS[name].fit(*samples, seed=seed)))
        assert alone.details == fitted.details
        np.testing.assert_allclose(alone.log_ratio(samples[0]), fitted.log_ratio(samples[0]), atol=2e-3)
    assert state() == before


def test_dropout_drops_its_share_and_only_in_training():
    def only_dropout(inputs, outputs):
        layer = nn.Linear(inputs, outputs, bias=False)
        nn.init.ones_(layer.weight)
        return nn.Sequential(nn.Dropout(0.25), layer)

    engine, ones = ModuleEngine(Blueprint(only_dropout, 1, 1), [0, 1], "cpu"), torch.ones(2, 4000, 1)
    dropped = engine.forward(ones).detach()
    assert engine.obstacle is None
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert dropped.mean((1, 2)).tolist() == pytest.approx([1, 1], abs=0.03)
    assert not dropped[0].equal(dropped[1])
    assert engine.evaluate(engine.weights, ones).equal(ones)


def test_what_cannot_be_stacked_says_so(caplog):
    assert GibbsKL(network=dropout).stack_size("cpu") > 1
    assert not caplog.text
    assert type("Fresh", (GibbsKL,), {})(network=lambda *ends: Branching(*ends)).stack_size("cpu") == 1
    assert "trains in stacks of one" in caplog.text


@pytest.mark.parametrize(
    "name",
    [
        "telescoping",
        "time_score",
        "flow_matching",
        *(f"{name}:epoch_size=64" for name in RIVALS),
        "gan:precision=bfloat16,averaging=0.9",
    ],
)
@pytest.mark.parametrize("network", ["residual", "convolutional"])
def test_every_kind_of_neural_method_takes_a_network(name, network):
    samples = samples_for(0, dim=4)
    logs = make_method(name, network=network, hidden=(8,), epochs=2).fit(*samples).log_ratio(samples[0])
    assert 0 < logs.std() < np.inf


def test_a_methods_own_activation_gives_way_to_a_users_network():
    samples = samples_for(0)
    assert make_method("time_score", network=nn.Linear, epochs=1).fit(*samples).log_ratio(samples[0]).std() > 0
    with pytest.raises(InputError, match="hidden_activation is for built-in networks"):
        make_method("time_score", network=nn.Linear, hidden_activation="tanh")


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda inputs, outputs: nn.Linear(inputs, 7), r"to \(rows, 1\).*returned shape \(5, 7\)"),
        (lambda inputs, outputs: nn.AdaptiveAvgPool1d(outputs), "no parameters"),
        (lambda inputs, outputs: nn.Linear(10**7, 10**7), "too large for memory: its 100,000,010,000,000 weights"),
        (lambda inputs, outputs: None, "returned NoneType"),
        ("convolutional", "3 columns are not a square"),
        ("residul", "Did you mean 'residual'"),
        (nn.Linear(3, 1), "function of"),
    ],
)
def test_a_faulty_network_gets_one_message(network, message):
    with pytest.raises(InputError, match=message):
        make_method("gan", network=network).fit(*samples_for(0))


def test_a_network_file_runs_is_named_in_labels_and_counts_in_the_key(folder, no_figures):
    path = scaffold("network", "own")
    suite = tiny_suite([use("gan", epochs=2), use("kl", epochs=2)], trials=2)
    rows = ["gan:network=own", "gan:network=quadratic", f"kl:network={path}"]
    trials = dre_bench.run(suite, methods=rows, jobs=1, devices="cpu", out="a")
    assert set(zip(trials["method"], trials["status"], strict=True)) == {(row, "ok") for row in rows}
    assert set(pd.read_csv("a/fits.csv")["stack"]) == {2}
    path.write_text(path.read_text().replace("64", "8"))
    dre_bench.run(suite, methods=rows, jobs=1, devices="cpu", out="a")
    assert len(stored_fits("a")) == 6 + 4


def leaky(remember):
    """MINE as one might write it without ``initial_state``."""

    @dataclass(frozen=True)
    class Leaky(NeuralMethod):
        epochs: int = 8
        holdout: float = 0
        normalize: str = "train"

        def loss(self, numerator, denominator):
            mean = denominator.exp().mean(-1)
            return mean / remember(self, mean.detach()) - numerator.mean(-1)

    return Leaky


def running(memory, key, mean):
    memory[key] = 0.9 * memory.get(key, 1) + 0.1 * mean
    return memory[key]


@pytest.mark.parametrize(
    ("remember", "finding"),
    [
        (lambda self, mean, memory={}: running(memory, len(mean), mean), "seeding"),
        (lambda self, mean: running(vars(self), f"average {len(mean)}", mean), "leaked state"),
        (lambda self, mean: mean.mean(), "stacks"),
    ],
)
def test_check_catches_state_that_leaks(remember, finding):
    assert finding in dre_bench.check(leaky(remember))


@pytest.mark.parametrize(
    "method",
    [
        MINE(averaging=0.9),
        Penalised(network="residual"),
        GibbsKL(network=dropout),
        GibbsKL(network=batch_norm),
        find("method", "telescoping")(),
        find("method", "time_score")(network="quadratic"),
        *(find("method", name)(schedule="cosine", epoch_size=32) for name in RIVALS),
    ],
    ids=lambda method: type(method).__name__,
)
def test_a_step_leaves_no_tensor_on_the_host(method):
    """The meta device holds no numbers, so reading one fails, and it refuses to mix with the CPU as a GPU does."""
    choices = RandomChoices(method, samples_for(0), np.random.default_rng(0))
    if method.is_fused:
        layers = [torch.tensor(np.stack([x, x]), device="meta") for x in choices.layers]
        engine = FusedEngine(layers, method.hidden_activation or "relu", rounded=False)
    else:
        engine = ModuleEngine(Blueprint.of(method, 3), [0, 1], "meta")
        assert engine.obstacle is None
    stack = Stack(method, torch.empty(120, 3, device="meta"), engine)
    stack.step(*(torch.tensor(np.stack([x, x]), device="meta") for x in choices.epoch()))
    assert all(tensor.is_meta for tensor in (*stack.kept, *stack.state.values(), stack.step_count))
