"""The stacked trainer against plain autograd and Adam, and the losses against their definitions."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch.nn.functional import softplus

from benchmarks.plain import perceptron, train_plainly
from dre_bench import InputError, NeuralMethod, Sides, make_method, use
from dre_bench.common.sampling import Sampling
from dre_bench.methods.neural.activations import MODULES
from dre_bench.methods.neural.method import LinkedMethod
from dre_bench.methods.neural.modules import Blueprint
from dre_bench.methods.neural.random_choices import RandomChoices
from dre_bench.methods.neural.settings import Activation
from dre_bench.plugins.parameters import defaults
from dre_bench.plugins.registry import find
from tests.helpers import LOSSES, METHODS, NETWORKS, RIVALS, quick
from tests.plugins.test_identity import cell_of

SMALL = {"hidden": (16, 10), "batch_size": 32, "epochs": 4, "standardize": False, "normalize": "none"}
NEURAL = [name for name in METHODS if "learning_rate" in (own := defaults(find("method", name))) and "epochs" in own]


def samples_for(seed, rows=(70, 50), dim=3):
    rng = np.random.default_rng(seed)
    return Sides(rng.normal(0.5, 1, (rows[0], dim)), rng.normal(0, 1, (rows[1], dim)))


def plain_network(method, choices):
    """An ordinary module with a trial's initial weights."""
    if not method.is_fused or method.hidden_activation not in (None, "relu"):
        return Blueprint.of(method, choices.columns).build(choices.module_seed).train()
    inputs, outputs = method.network_ends(choices.columns)
    network = perceptron([inputs, *method.hidden, outputs])
    for linear, layer in zip(network[::2], choices.layers, strict=True):
        linear.weight.data, linear.bias.data = torch.tensor(layer[:, :-1]), torch.tensor(layer[:, -1])
    return network


def plain_fit(method, samples, seed, loss=None, penalty=None):
    """The same initial weights and batches, through an ordinary module and torch.optim.Adam."""
    choices = RandomChoices(method, samples, np.random.default_rng(seed))
    network = plain_network(method, choices)
    orders = [torch.tensor(choices.epoch()[0]) for _ in range(method.epochs)]
    steps = sum(len(order[0].split(method.batch_size)) for order in orders)
    linked = isinstance(method, LinkedMethod)
    link = {"softplus": softplus, "identity": torch.nn.Identity(), "exp": torch.exp}[method.link if linked else "exp"]
    table = torch.tensor(np.concatenate(samples), dtype=torch.float32)
    losses = train_plainly(
        network,
        loss or ((lambda *outputs: method.ratio_loss(*map(link, outputs))) if linked else method.loss),
        table,
        table,
        orders,
        batch_size=method.batch_size,
        penalty=penalty,
        cosine_steps=steps if method.schedule == "cosine" else None,
        max_norm=method.max_gradient_norm,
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


@pytest.mark.parametrize(
    "params",
    [
        *({"hidden_activation": name} for name in get_args(Activation)),
        {"schedule": "cosine"},
        {"max_gradient_norm": 0.3},
        {"schedule": "cosine", "max_gradient_norm": 0.3, "network": "residual"},
    ],
    ids=str,
)
def test_each_activation_the_schedule_and_clipping_match_the_plain_loop(params):
    # Adam ignores the scale of a gradient, but not its scale beside the weight decay.
    method = find("method", "gibbs_kl")(
        **SMALL, **params, holdout=0, history=True, learning_rate=0.01, weight_decay=0.1
    )
    assert_matches_plain_loop(method)


@pytest.mark.parametrize("name", NEURAL)
def test_every_neural_method_obeys_the_schedule_and_clipping(name):
    rng = np.random.default_rng(0)
    numerator, denominator = rng.normal(size=(2, 100, 2))
    numerator[:, 1] += 3 * numerator[:, 0]  # a flow that learns nothing keeps its initial weights

    def fitted(**params):
        params |= {"try_quadratic": False} if name == "telescoping" else {}
        method = make_method(use(quick(name), hidden=(8,), batch_size=32, **params))
        return method.fit(numerator, denominator, split=1 if name == "contrastive" else None).ratio(numerator)

    usual = fitted()
    assert not np.array_equal(fitted(schedule="cosine"), usual)
    assert not np.array_equal(fitted(max_gradient_norm=1e-6), usual)


@pytest.mark.parametrize("name", [name for name in NEURAL if name not in RIVALS])
def test_the_schedule_and_clipping_are_in_a_key_only_away_from_their_defaults(name):
    for key, other in {"schedule": "cosine", "max_gradient_norm": 3.0}.items():
        field = find("method", name).__dataclass_fields__[key]
        assert field.default == field.metadata["old"]  # which keys leave out
        assert cell_of(use(name, **{key: field.default})).key == cell_of(name).key
        assert cell_of(use(name, **{key: other})).key != cell_of(name).key


@given(
    hidden=st.lists(st.integers(1, 20), min_size=1, max_size=3),
    rows=st.tuples(st.integers(2, 40), st.integers(2, 40)),
    dim=st.integers(1, 4),
    batch_size=st.integers(3, 50),
)
def test_any_shape_matches_the_plain_loop(hidden, rows, dim, batch_size):
    settings = {**SMALL, "hidden": tuple(hidden), "batch_size": batch_size, "epochs": 2}
    assert_matches_plain_loop(find("method", "gibbs_kl")(**settings, holdout=0, history=True), rows, dim)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in NETWORKS if name not in LOSSES[4:]),  # `check` tries all
        *((name, {"epoch_size": 64, "averaging": 0.5}) for name in RIVALS),
        ("gan", {"schedule": "cosine", "max_gradient_norm": 0.1, "weight_decay": 0.01, "hidden_activation": "gelu"}),
    ],
)
def test_a_trial_is_the_same_in_any_stack(name, params):
    method = find("method", name)(hidden=(16, 10), epochs=20, patience=2, learning_rate=0.02, batch_size=32, **params)
    stack = [samples_for(seed) for seed in range(5)] + [samples_for(5, rows=(30, 40))]
    together = method.fit_many(stack, range(6), "cpu")
    assert len({fitted.details["epoch"] for fitted in together[:5]}) > 1, "trials must leave at different times"
    for seed, (samples, fitted) in enumerate(zip(stack, together, strict=True)):
        alone = method.fit(*samples, seed=seed)
        assert alone.details == fitted.details
        # Rounding can flip a ReLU, and training at this rate magnifies that to a few parts in a thousand.
        np.testing.assert_allclose(alone.ratio(samples[0]), fitted.ratio(samples[0]), rtol=2e-2, atol=1e-3)


@pytest.mark.parametrize("params", [{"holdout": 0}, {}, {"max_gradient_norm": 0.1}])
def test_one_trials_overflow_leaves_the_others_unchanged(params):
    method = find("method", "gibbs_kl")(**SMALL, **params)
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


@pytest.mark.parametrize("holdout", [0.05, 0.2, 0.4, 0.7])
def test_early_stopping_holds_out_its_share_of_whole_groups(holdout):
    groups = np.arange(300) // 5, 20 + np.arange(200) // 5  # the denominator's 40 are all in the numerator too
    method, samples = find("method", "gan")(holdout=holdout), samples_for(0, (300, 200))
    choices = RandomChoices(method, samples, np.random.default_rng(0), Sampling(groups=groups))
    trained, held = (set(np.concatenate(groups)[rows].flat) for rows, _ in (choices.epoch(), choices.validation()))
    assert (trained & held, trained | held) == (set(), set(range(60)))
    assert [len(rows) / len(side) for rows, side in zip(choices.held_out, samples, strict=True)] == pytest.approx(
        [holdout, holdout], abs=0.02
    )


def test_a_network_does_not_memorise_groups_of_repeated_rows():
    """The samples come from one distribution, so any log ratio but 0 is memorised."""
    rng = np.random.default_rng(0)
    numerator, denominator = np.repeat(rng.normal(size=(2, 40, 10)), 8, axis=1)
    groups = np.arange(640).reshape(2, -1) // 8
    method = make_method("gan", hidden=(32,), epochs=40, learning_rate=0.01)
    ignored, kept = (method.fit(numerator, denominator, groups=given).log_ratio(numerator) for given in (None, groups))
    assert np.abs(kept).mean() < 0.2 * np.abs(ignored).mean()


def test_one_group_cannot_be_held_out_and_the_message_says_so():
    groups = np.zeros(70, int), np.arange(50)
    with pytest.raises(InputError, match="holds out whole groups"):
        make_method("gan").fit(*samples_for(0), groups=groups)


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


@pytest.mark.parametrize(
    "method", [*(use("alpha_div", hidden_activation=name) for name in MODULES), *map(quick, RIVALS)], ids=str
)
def test_bfloat16_follows_float32(method):
    samples = samples_for(0)
    exact, rounded = (
        make_method(use(method, epochs=10, holdout=0, precision=precision)).fit(*samples).log_ratio(samples[0])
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
