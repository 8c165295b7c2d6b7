"""Paired data: who is told the split, fresh shuffles, and the losses that are made for it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import dre_bench
from dre_bench import InputError, NeuralMethod, Sides, make_dataset, make_method, tuned, use
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import Sampling
from dre_bench.methods.auto import Auto
from dre_bench.methods.bnre import BNRE
from dre_bench.methods.contrastive import Contrastive
from dre_bench.methods.flow_matching import FlowMatching
from dre_bench.methods.gan import GAN
from dre_bench.metrics.truth import PLUG_IN_KL
from tests.helpers import tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
NUMBERED = np.column_stack([np.arange(60.0), np.arange(60.0), -np.arange(60.0)])


class Critic:
    """The ratio of a normal law, fitted to the first column and the one after the split."""

    def fit(self, numerator, denominator, *, seed, split=None):
        self.columns = [0, split or 0]
        self.rho = np.corrcoef(numerator[:, self.columns].T)[0, 1].clip(-0.99, 0.99) * bool(split)
        self.details = {"split": split}
        return self

    def ratio(self, x):
        first, second = x[:, self.columns].T
        excess = self.rho * (2 * first * second - self.rho * (first**2 + second**2))
        return np.exp(excess / (2 - 2 * self.rho**2)) / np.sqrt(1 - self.rho**2)


class Share(Critic):
    def fit(self, numerator, denominator, *, seed, split=0.8):
        assert split == 0.8
        return super().fit(numerator, denominator, seed=seed)


@pytest.mark.parametrize(("dataset", "split"), [("paired_normal:dim=3", 3), ("paired_normal:maps=swiss_roll", 2)])
def test_a_run_tells_the_split_to_a_fit_that_asks_and_through_any_wrapper(dataset, split):
    methods = [Critic, Share, use("balanced", of=Critic)]
    dre_bench.run(tiny_suite(methods, datasets=[dataset], metrics=[PLUG_IN_KL], trials=1), out="a")
    with open("a/fits.csv") as fits:
        assert [f'""split"": {split}' in line for line in fits] == [False, True, False, True]


@pytest.mark.parametrize("split", [0, 3, 1.5, -1])
def test_a_split_that_leaves_a_side_empty_is_refused(split):
    with pytest.raises(InputError, match="some of the 3 columns"):
        make_method("gan").fit(NUMBERED, NUMBERED, split=split)


def test_a_users_loss_sees_new_false_pairs_in_every_epoch_and_no_half_of_a_held_out_pair():
    batches = []

    class Watching(NeuralMethod):
        loss = GAN.loss

        def training_loss(self, numerator, denominator, step):
            batches.append((step.numerator[0].numpy(), step.denominator[0].numpy()))
            return self.loss(numerator, denominator)

    make_method(Watching(epochs=2, standardize=False)).fit(NUMBERED, NUMBERED[::-1], split=1)
    for true, false in batches:
        assert (true[:, 0] == true[:, 1]).all()
        assert (false[:, 0] != false[:, 1]).all()
        assert (false[:, 1] == -false[:, 2]).all()
        assert set(false[:, 0]) == set(false[:, 1]) == set(batches[0][0][:, 0])
    first, second = ({tuple(row) for row in false} for _, false in batches)
    assert (len(first), len(first & second) < 8) == (48, True)


@given(seed=st.integers(0, 100), count=st.integers(2, 5))
def test_folds_of_pairs_share_no_half_of_a_pair(seed, count):
    for train, test in Folds(Sides(NUMBERED, NUMBERED), count, np.random.default_rng(seed), Sampling(split=1)):
        assert not set(np.concatenate(train)[:, :2].flat) & set(np.concatenate(test)[:, :2].flat)
        assert (test.denominator[:, 0] != test.denominator[:, 1]).all()


def test_the_paired_check_passes_a_critic_that_the_plain_one_sends_there():
    assert "--paired" in dre_bench.check(Critic)["direction"]
    assert dre_bench.check(Critic, paired=True) == dre_bench.check("gan:epochs=10", paired=True) == {}
    assert "split=None" in dre_bench.check(Share, paired=True)["direction"]


def test_contrastive_declines_what_is_not_paired(pair):
    for method in ("contrastive", tuned("contrastive"), "ensemble:of=contrastive"):
        with pytest.raises(InputError, match="needs paired data"):
            make_method(method).fit(*pair)


@given(seed=st.integers(0, 100), candidates=st.integers(1, 6), gamma=st.floats(0.1, 10))
def test_the_contrastive_loss_is_its_formula(seed, candidates, gamma):
    def loss(scores, **settings):
        return Contrastive(**settings).objective(scores.reshape(1, -1, 1), None, None).item()

    scores = torch.tensor(np.random.default_rng(seed).normal(size=(candidates + 1, 7)))
    without, with_true = (candidates + gamma * part.exp().sum(0) for part in (scores[1:], scores[:-1]))
    plain = -(torch.log(candidates / without) + gamma * torch.log(gamma * scores[0].exp() / with_true)) / (1 + gamma)
    assert loss(scores, candidates=candidates, gamma=gamma) == pytest.approx(plain.mean().item())
    assert loss(scores[:2], candidates=1) == pytest.approx(GAN().loss(*scores[:2]).item() / 2)
    assert loss(0 * scores, candidates=candidates) == pytest.approx(np.log(2) + np.log(candidates) / 2)


def test_the_balancing_penalty_vanishes_at_the_true_ratio_alone():
    truth = torch.tensor(
        np.array(make_dataset("gaussian_shift:dim=1,test_rows=200000").draw(seed=0, trial=0).true_log_ratio)
    )
    penalties = [BNRE().loss(*truth + shift) - GAN().loss(*truth + shift) / 2 for shift in (0, 0.5)]
    assert 0 <= penalties[0] < 1e-3
    assert penalties[1] == pytest.approx(100 * ((truth + 0.5).sigmoid().mean(1).sum() - 1) ** 2)


@pytest.mark.parametrize("name", ["bnre:strength=1", "contrastive"])
def test_a_critic_finds_the_information(name):
    """At its full strength, `bnre` understates it on purpose."""
    draw = make_dataset("paired_normal:maps=swiss_roll,rows=1000").draw(seed=0, trial=0)
    model = make_method(name).fit(*draw.train, split=draw.split)
    found, true = (x.mean() for x in (model.log_ratio(draw.test.numerator), draw.true_log_ratio.numerator))
    assert found == pytest.approx(true, rel=0.25)


def test_exact_gaussian_fields_give_the_exact_ratio():
    means, spreads = np.array([[0, 0.5], [1, -1]]), np.array([[1.2, 1], [0.6, 0.8]])  # the denominator's first

    def fields(inputs):
        x, time, side = inputs[:, :2], inputs[:, 2:3], inputs[:, 3].astype(int)
        white = (x - time * means[side]) / ((1 - time) ** 2 + (time * spreads[side]) ** 2)
        noise, end = (1 - time) * white, means[side] + time * spreads[side] ** 2 * white
        return np.hstack([end - noise, noise])

    x = np.random.default_rng(0).normal(size=(50, 2))
    denominator, numerator = (
        -np.square((x - m) / s).sum(1) / 2 - np.log(s).sum() for m, s in zip(means, spreads, strict=True)
    )
    for steps, error in ((FlowMatching().steps, 0.05), (100, 1e-3)):
        found = replace(FlowMatching(), steps=steps).read_log_ratio(fields, x)
        np.testing.assert_allclose(found, numerator - denominator, atol=error)


def test_auto_offers_its_critic_on_paired_data_alone(pair):
    assert set(Auto().candidates(pair, Sampling(split=1))) - set(Auto().candidates(pair)) == {"contrastive"}
