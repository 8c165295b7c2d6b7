"""Posteriors, policies and selection: their truths against closed forms, and what their metrics make of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import dre_bench
from dre_bench import InputError, Outcome, Sides, make_dataset, make_method, use
from dre_bench.datasets import selected
from dre_bench.datasets.shared.simulators import MODELS
from dre_bench.metrics.posterior import COVERAGE_90, POSTERIOR_KL
from dre_bench.metrics.truth import LOG_ERROR_NUMERATOR
from dre_bench.metrics.weighting import MEAN_ERROR, VALUE_BIAS, VALUE_ERROR
from tests.helpers import tiny_suite

pytestmark = [pytest.mark.usefixtures("folder", "no_figures"), pytest.mark.xdist_group("uses")]


def score(metric, draw, log_ratio=None):
    return metric.score(Outcome(draw, log_ratio or draw.true_log_ratio, 0))


def flat(draw):
    return Sides(*(np.zeros(len(side)) for side in draw.test))


@pytest.mark.parametrize(
    ("model", "nats"), [("two_moons", 5.19), ("gaussian_mixture", 4.94), ("gaussian_linear", 5 * np.log(2))]
)
def test_a_simulators_truth_has_the_known_information(model, nats):
    truth = make_dataset("simulator", model=model, test_rows=2000, rivals=1).draw(seed=0, trial=0).true_log_ratio
    assert truth.numerator.mean() == pytest.approx(nats, abs=0.03 + 3 * stats.sem(truth.numerator))


@pytest.mark.parametrize(("name", "reach"), [("two_moons", 1), ("gaussian_mixture", 10)])
def test_the_evidence_is_the_likelihood_averaged_over_the_prior(name, reach):
    model, rng = MODELS[name], np.random.default_rng(0)
    corners = reach * np.array([[0.99, 0.98], [-0.99, 0.97], [0.5, -0.5], [0.3, 0.1]])
    axis = reach * ((np.arange(600) + 0.5) / 300 - 1)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    for x in model.simulate(corners, rng)[:, None]:
        assert np.exp(model.log_likelihood(grid, x)).mean() == pytest.approx(np.exp(model.log_evidence(x)[0]), rel=0.02)


def test_slcp_draws_from_and_scores_by_scipys_normal():
    model, theta = MODELS["slcp"], np.array([[0.7, -2.9, -1.0, 1.4, 0.6]])
    spreads, correlation = theta[0, 2:4] ** 2, np.tanh(0.6)
    covariance = np.outer(spreads, spreads) * [[1, correlation], [correlation, 1]] + 1e-6 * np.eye(2)
    x = model.simulate(theta.repeat(5000, 0), np.random.default_rng(0))
    np.testing.assert_allclose(np.cov(x.reshape(-1, 2).T), covariance, rtol=0.05)
    expected = stats.multivariate_normal(theta[0, :2], covariance).logpdf(x.reshape(-1, 4, 2)).sum(1)
    np.testing.assert_allclose(model.log_likelihood(theta, x), expected)


@pytest.mark.parametrize("model", MODELS)
def test_the_true_posterior_has_no_kl_and_is_calibrated_whatever_function_of_x_is_added(model):
    draw = make_dataset("simulator", model=model, test_rows=600).draw(seed=0, trial=0)
    moved = Sides(*(s + 40 * np.sin(9 * x[:, -1]) for s, x in zip(draw.true_log_ratio, draw.test, strict=True)))
    assert score(POSTERIOR_KL, draw) == 0
    assert score(POSTERIOR_KL, draw, moved) == pytest.approx(0, abs=1e-9)
    assert score(COVERAGE_90, draw) == score(COVERAGE_90, draw, moved) == pytest.approx(0.9, abs=0.037)  # 3 errors
    assert score(COVERAGE_90, draw, flat(draw)) == pytest.approx(0.9, abs=0.037)
    assert 2.5 < score(POSTERIOR_KL, draw, flat(draw)) < np.log(256)


def test_a_sharpened_posterior_covers_too_little_and_its_kl_is_scipys():
    draw = make_dataset("simulator", model="gaussian_linear", rivals=20, test_rows=1000).draw(seed=0, trial=0)
    sharp = Sides(*(3 * side for side in draw.true_log_ratio))
    true = np.exp(np.column_stack([draw.true_log_ratio[0], draw.true_log_ratio[1].reshape(1000, 20)]))
    assert score(POSTERIOR_KL, draw, sharp) == pytest.approx(stats.entropy(true, true**3, axis=1).mean())
    assert score(COVERAGE_90, draw, sharp) < 0.8


def test_a_metric_refuses_a_draw_that_cannot_support_it():
    with pytest.raises(ValueError, match="only up to a factor"):
        score(LOG_ERROR_NUMERATOR, make_dataset("simulator:model=slcp").draw(seed=0, trial=0))
    with pytest.raises(ValueError, match="rival parameters"):
        score(POSTERIOR_KL, make_dataset("paired_normal").draw(seed=0, trial=0))


@pytest.mark.parametrize("target", [2, 4, 16])
def test_the_true_ratio_turns_the_logging_policy_into_the_target(target):
    bandit = make_dataset("bandit", target=target)
    draw = bandit.draw(seed=0, trial=0)
    _, digits, wanted, logging = bandit.policies(np.random.default_rng(0))
    ratios, rewards = wanted / logging, np.eye(10)[digits]
    np.testing.assert_allclose((logging * ratios).sum(1), 1)
    np.testing.assert_allclose((logging * ratios * rewards).sum(1), draw.labels.numerator)
    for rows, truth in zip(draw.test, draw.true_log_ratio, strict=True):
        np.testing.assert_allclose(np.log((ratios * rows[:, 64:]).sum(1)), truth, atol=1e-12)
    np.testing.assert_array_equal((rewards * draw.test.denominator[:, 64:]).sum(1), draw.labels.denominator)
    assert (target == 2) == (not np.any(draw.true_log_ratio))
    assert score(VALUE_ERROR, draw) < 0.03
    assert score(VALUE_BIAS, draw, flat(draw)) == pytest.approx(np.mean((logging - wanted) * rewards) * 10, abs=0.02)


@pytest.mark.parametrize("rule", selected.RULES)
@pytest.mark.parametrize("table", ["randhie", "diamonds", "mnist"])
def test_a_selection_has_an_exact_truth_that_clearly_pays_and_repeats_no_row(table, rule):
    pool = make_dataset("selected", table=table, rule=rule)
    draws = [pool.draw(seed=seed, trial=0) for seed in range(5)]
    assert np.mean([score(MEAN_ERROR, x) for x in draws]) < np.mean([score(MEAN_ERROR, x, flat(x)) for x in draws]) / 3
    rows = np.concatenate(draws[0].train)
    assert len({row.tobytes() for row in rows}) == len(rows) <= 4000
    whole = replace(pool, rows=len(pool.features)).draw(seed=0, trial=0)
    ratios = np.exp(whole.true_log_ratio.denominator)
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
    assert np.mean(np.exp(-whole.true_log_ratio.numerator)) == pytest.approx(1, abs=0.1)


def own_table(rows=900):
    rng = np.random.default_rng(0)
    age = rng.normal(45, 12, rows).round(3)
    frame = pd.DataFrame(
        {"Age": age, "area": rng.choice(["town", "farm"], rows), "pay": rng.lognormal(age / 30).round(2)}
    )
    return frame.assign(**{"said yes": np.where(age + rng.normal(0, 9, rows) > 45, "yes", "no"), "score": age**2 / 4})


def test_a_users_outcomes_are_hidden_and_a_constant_chance_gives_a_ratio_of_one(monkeypatch, tmp_path):
    frame = own_table()
    pd.concat([frame, frame[:50]]).to_csv("own.csv", index=False)
    frame.iloc[:, ::-1].rename(columns=str.upper).to_csv("other.csv", index=False, sep=";", decimal=",")
    first = make_dataset("selected:table=own.csv,outcomes=[score,said yes]")
    second = make_dataset("selected", table=tmp_path / "other.csv", outcomes=["score", "said yes"])
    assert (first.features.shape, first.outcomes.shape) == ((900, 4), (900, 2))
    assert first.revision == second.revision
    monkeypatch.setitem(selected.RULES, "mild", lambda first, *_: np.full(len(first), 0.5))
    assert not np.hstack(make_dataset("selected:table=own.csv").draw(seed=0, trial=0).true_log_ratio).any()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("table=diamond", "Did you mean 'diamonds'"),
        ("table=none.csv", "Cannot read none.csv"),
        ("table=own.csv,outcomes=[wage]", "has no column 'wage'"),
        ("table=gap.csv,outcomes=pay", "row 4 .* is missing"),
        ("table=own.csv,outcomes=[age,pay,score]", "4 distinct rows"),
    ],
)
def test_a_table_that_will_not_do_is_refused_by_its_cause(spec, message):
    own_table().to_csv("own.csv", index=False)
    own_table().assign(pay=lambda x: x["pay"].mask(x.index == 3)).to_csv("gap.csv", index=False)
    with pytest.raises(InputError, match=message):
        make_dataset(f"selected:{spec}")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("dre_bench.datasets.shared.pools.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"plotnine.*`tables` extra"):
        make_dataset("selected:table=diamonds,outcomes=carat")


@given(seed=st.integers(0, 1000), scale=st.floats(0.01, 100))
def test_the_error_of_means_is_the_plain_sum_in_standard_deviations(seed, scale):
    rng = np.random.default_rng(seed)
    labels, log_ratio = Sides(*scale * rng.normal(size=(2, 30, 3))), Sides(*rng.normal(size=(2, 30)))
    weights = np.exp(log_ratio.denominator) / np.exp(log_ratio.denominator).sum()
    gaps = [abs(weights @ y - target.mean()) / y.std() for target, y in zip(labels[0].T, labels[1].T, strict=True)]
    assert score(MEAN_ERROR, dre_bench.Draw(labels, labels, labels=labels), log_ratio) == pytest.approx(np.mean(gaps))


class Truthless:
    def draw(self, *, seed, trial):
        return replace(make_dataset("chasm:rows=9").draw(seed=seed, trial=trial), true_log_ratio=None)


def test_only_a_run_supplies_the_truth(pair):
    trials = dre_bench.run(tiny_suite(["constant"], datasets=["chasm:rows=9", Truthless]), add_methods=["truth"])
    own = trials.query("method == 'truth'")
    assert (own["status"].tolist(), own["value"].tolist()[:3]) == (["ok"] * 3 + ["declined"] * 3, [0] * 3)
    for method in ("truth", use("ensemble", of="truth")):
        with pytest.raises(InputError, match="no estimator"):
            make_method(method).fit(*pair)


def test_a_message_offers_no_option_that_selected_lacks(tmp_path):
    (tmp_path / "rows.csv").write_text("day,x\n" + "".join(f"01/02/2024,{row}\n" for row in range(200)))
    with pytest.raises(InputError, match=r"--day-first.* for `selected`, mend the file"):
        make_dataset("selected", table=str(tmp_path / "rows.csv"))
