"""The stacked trainer against plain autograd and Adam, and the losses against their definitions."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch.nn.functional import softplus

from benchmarks.plain import perceptron, train_plainly
from dre_bench import InputError, NeuralMethod, Sides, make_method
from dre_bench.methods.neural.method import LinkedMethod
from dre_bench.methods.neural.modules import Blueprint
from dre_bench.methods.neural.random_choices import RandomChoices
from dre_bench.plugins.registry import find
from tests.helpers import LOSSES, NETWORKS

SMALL = {"hidden": (16, 10), "batch_size": 32, "epochs": 4, "standardize": False, "normalize": "none"}


def samples_for(seed, rows=(70, 50), dim=3):
    rng = np.random.default_rng(seed)
    return Sides(rng.normal(0.5, 1, (rows[0], dim)), rng.normal(0, 1, (rows[1], dim)))


def plain_fit(method, samples, seed, loss=None, penalty=None):
    """The same initial weights and batches, through an ordinary module and torch.optim.Adam."""
    choices, columns = RandomChoices(method, samples, np.random.default_rng(seed)), samples.numerator.shape[1]
    if method.is_fused:
        network = perceptron([columns, *method.hidden, 1])
        for linear, layer in zip(network[::2], choices.layers, strict=True):
            linear.weight.data, linear.bias.data = torch.tensor(layer[:, :-1]), torch.tensor(layer[:, -1])
    else:
        network = Blueprint.of(method, columns).build(choices.module_seed).train()
    linked = isinstance(method, LinkedMethod)
    link = {"softplus": softplus, "identity": torch.nn.Identity(), "exp": torch.exp}[method.link if linked else "exp"]
    table = torch.tensor(np.concatenate(samples), dtype=torch.float32)
    losses = train_plainly(
        network,
        loss or ((lambda *outputs: method.ratio_loss(*map(link, outputs))) if linked else method.loss),
        table,
        table,
        [torch.tensor(choices.epoch()[0]) for _ in range(method.epochs)],
        batch_size=method.batch_size,
        penalty=penalty,
        lr=method.learning_rate,
        weight_decay=method.weight_decay,
    )
    return link(network.eval()(table))[:, 0].detach().relu().numpy(), torch.stack(losses).numpy()


def assert_matches_plain_loop(method, rows=(70, 50), dim=3, device="cpu", make_loss=lambda: None, penalty=None):
    stack = [samples_for(seed, rows, dim) for seed in range(3)]
    for seed, fitted in enumerate(method.fit_many(stack, range(3), device)):
        ratio, losses = plain_fit(method, stack[seed], seed, make_loss(), penalty)
        np.testing.assert_allclose(fitted.history["loss"], losses, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(fitted.ratio(np.concatenate(stack[seed])), ratio, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in LOSSES),
        ("nnbd_lsif", {"ascend": True, "upper_bound": 0.5}),
        *((name, {"link": "exp"}) for name in ("gan", "kl", "hellinger", "standard_alpha_div")),
    ],
)
def test_stack_matches_plain_autograd_and_adam(name, params):
    assert_matches_plain_loop(
        find("method", name)(**SMALL, **params, holdout=0, history=True, learning_rate=0.01, weight_decay=0.01)
    )


@given(
    hidden=st.lists(st.integers(1, 20), min_size=1, max_size=3),
    rows=st.tuples(st.integers(2, 40), st.integers(2, 40)),
    dim=st.integers(1, 4),
    batch_size=st.integers(3, 50),
)
def test_any_shape_matches_the_plain_loop(hidden, rows, dim, batch_size):
    settings = {**SMALL, "hidden": tuple(hidden), "batch_size": batch_size, "epochs": 2}
    assert_matches_plain_loop(find("method", "gibbs_kl")(**settings, holdout=0, history=True), rows, dim)


@pytest.mark.parametrize("name", [name for name in NETWORKS if name not in LOSSES[4:]])  # `check` tries all
def test_a_trial_is_the_same_in_any_stack(name):
    method = find("method", name)(hidden=(16, 10), epochs=20, patience=2, learning_rate=0.02, batch_size=32)
    stack = [samples_for(seed) for seed in range(5)] + [samples_for(5, rows=(30, 40))]
    together = method.fit_many(stack, range(6), "cpu")
    assert len({fitted.details["epoch"] for fitted in together[:5]}) > 1, "trials must leave at different times"
    for seed, (samples, fitted) in enumerate(zip(stack, together, strict=True)):
        alone = method.fit(*samples, seed=seed)
        assert alone.details == fitted.details
        # Rounding can flip a ReLU, and training at this rate magnifies that to a few parts in a thousand.
        np.testing.assert_allclose(alone.ratio(samples[0]), fitted.ratio(samples[0]), rtol=2e-2, atol=1e-3)


@pytest.mark.parametrize("holdout", [0, 0.2])
def test_one_trials_overflow_leaves_the_others_unchanged(holdout):
    method = find("method", "gibbs_kl")(**SMALL, holdout=holdout)
    good = samples_for(0)
    fitted, broken = method.fit_many([good, Sides(good[0] * 1e30, good[1] * 1e30)], [0, 1], "cpu")
    assert np.isnan(broken.log_ratio(good[0])).all()
    np.testing.assert_allclose(fitted.ratio(good[0]), method.fit(*good, seed=0).ratio(good[0]), rtol=1e-5)


def test_early_stopping_keeps_the_best_epoch_and_waits_its_patience():
    samples = samples_for(0)
    settings = {**SMALL, "learning_rate": 0.03, "batch_size": 100, "history": True}
    stopped = make_method("alpha_div", **{**settings, "epochs": 500, "patience": 5}).fit(*samples)
    best = stopped.details["epoch"]
    assert len(stopped.history["loss"]) == best + 5
    cut_short = make_method("alpha_div", **{**settings, "epochs": best}).fit(*samples)
    np.testing.assert_array_equal(stopped.ratio(samples[0]), cut_short.ratio(samples[0]))


def test_held_out_rows_are_never_trained_on():
    schedule = RandomChoices(find("method", "gan")(), samples_for(0), np.random.default_rng(0))
    trained, held = set(schedule.epoch()[0].flat), set(schedule.validation()[0].flat)
    assert (len(held), trained & held, trained | held) == (24, set(), set(range(120)))


def test_normalising_makes_the_denominator_mean_one():
    samples = samples_for(0)
    model = make_method("alpha_div", epochs=5, holdout=0, normalize="train").fit(*samples)
    assert model.ratio(samples.denominator).mean() == pytest.approx(1)


def test_normalising_on_held_out_rows_makes_their_mean_one():
    samples, method = samples_for(0), find("method", "gan")(epochs=3, normalize="holdout")
    rows = RandomChoices(method, samples, np.random.default_rng(1)).held_out[1] - len(samples.numerator)
    assert method.fit(*samples, seed=1).ratio(samples.denominator[rows]).mean() == pytest.approx(1)


def test_averaging_keeps_the_running_average_of_the_weights():
    """With one step an epoch, shorter fits show the weights that the average is made of."""

    def first_layer(epochs, averaging):
        settings = {**SMALL, "epochs": epochs, "batch_size": 100, "holdout": 0, "learning_rate": 0.05}
        fitted = find("method", "gan")(**settings, averaging=averaging).fit(*samples_for(0), seed=0)
        return fitted.function.args[0].function.args[0][0]

    first, second, third = (first_layer(epochs, 0) for epochs in (1, 2, 3))
    np.testing.assert_allclose(first_layer(3, 0.6), 0.6 * (first + second) / 2 + 0.4 * third, atol=1e-6)


def test_the_exp_link_does_not_overflow():
    output = torch.tensor([[[200.0], [100.0]]])
    assert find("method", "gan")(link="exp").objective(output, None, None).item() == 100


@pytest.mark.parametrize("rows", [(150, 5000), (5000, 150)])
def test_with_no_shift_lopsided_samples_get_weights_near_one(rows):
    rng = np.random.default_rng(0)
    stack = [Sides(*(rng.normal(size=(count, 10)) for count in rows)) for _ in range(6)]
    models = find("method", "alpha_div")().fit_many(stack, range(6), "cpu")
    assert np.mean([np.abs(model.log_ratio(rng.normal(size=(500, 10)))).mean() for model in models]) < 0.15


def test_bfloat16_follows_float32():
    samples = samples_for(0)
    exact, rounded = (
        make_method("alpha_div", epochs=10, holdout=0, precision=precision).fit(*samples).log_ratio(samples[0])
        for precision in ("float32", "bfloat16")
    )
    assert 0 < np.abs(exact - rounded).max() < 0.1 * exact.std()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in LOSSES),
        ("alpha_div", {"alpha": 0.2}),
        ("standard_alpha_div", {"alpha": 0.8}),
        ("nnbd_lsif", {"upper_bound": 3.5}),
    ],
)
@given(seed=st.integers(0, 1000))
def test_each_loss_is_least_at_the_true_ratio(name, params, seed):
    """On three points the samples are the distributions, so the losses are exact."""
    method = find("method", name)(**params)
    numerator, denominator = torch.tensor([0] * 6 + [1] * 3 + [2]), torch.tensor([0] * 2 + [1] * 3 + [2] * 5)
    truth = torch.tensor([3, 1, 0.2], dtype=torch.float64).log().requires_grad_()

    def loss(log_ratio):
        return method.loss(log_ratio[numerator], log_ratio[denominator])

    assert torch.autograd.grad(loss(truth), truth)[0].abs().max() < 1e-12
    assert loss(truth + torch.tensor(np.random.default_rng(seed).normal(0, 0.5, 3))) > loss(truth)


def test_least_alpha_loss_has_its_closed_form():
    rng = np.random.default_rng(0)
    numerator, denominator = (torch.tensor(rng.normal(mean, 1, 400_000) - 0.5) for mean in (1, 0))
    loss = find("method", "alpha_div")(alpha=0.3).loss(numerator, denominator)
    assert loss.item() == pytest.approx(np.exp(-0.21 / 2) / 0.21, rel=3e-3)


def test_a_loss_that_averages_over_trials_is_refused():
    @dataclass(frozen=True)
    class Pooled(NeuralMethod):
        def loss(self, numerator, denominator):
            return denominator.exp().mean() - numerator.mean()

    with pytest.raises(ValueError, match="one value per trial"):
        make_method(Pooled).fit(*samples_for(0))


def test_a_setting_that_python_would_ignore_is_refused():
    class Hasty(find("method", "gan")):
        epochs = 3

    with pytest.raises(InputError, match="to set epochs"):
        make_method(Hasty)
