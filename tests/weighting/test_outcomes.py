"""The interval of a yes-or-no outcome, and an outcome that some rows lack."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dre_bench
from dre_bench import Sides
from dre_bench.weighting import outcomes
from dre_bench.weighting.encoding.reader import Reader
from dre_bench.weighting.fitting import fit_samples, method_for
from dre_bench.weighting.proportions import share_interval
from tests import tables
from tests.tables import pair_of

QUICK = "balanced:of=constant"


def mean_of(*samples, method=QUICK, **options):
    return dre_bench.weights(*samples, method=method, outcomes="y", **options).outcomes.loc["y"]


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("no", "yes")])
@pytest.mark.parametrize("events", [0, 1, 199, 200])
def test_with_equal_weights_the_interval_is_clopper_and_pearsons(events, labels):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200)})
    found = mean_of(frame, frame.assign(y=np.repeat(labels, [200 - events, events])), method="constant")
    exact = stats.binomtest(events, 200).proportion_ci()
    assert found[["estimate", "low", "high"]].tolist() == pytest.approx([events / 200, *exact], abs=1e-3)


def share_intervals(rates, seeds):
    """Return (seeds, rates, 2): the ends of the intervals. It skips the reading and the checks, which take longest."""
    method = method_for(QUICK, weighted=False)
    template = Reader().read(*tables.yes_or_no(np.random.default_rng(0), 0.5), for_weights=True, outcomes="y")
    ends = np.empty((len(seeds), len(rates), 2))
    for row, seed in enumerate(seeds):
        drawn = [tables.yes_or_no(np.random.default_rng(seed), rate) for rate in rates]  # they differ in y alone
        samples = Sides(*(frame[template.names].to_numpy() for frame in drawn[0]))
        fit = fit_samples(method, samples, template.sampling, seed=0)
        for column, (_, source) in enumerate(drawn):
            pair = replace(template, samples=samples, outcomes={"y": source["y"].to_numpy(float)})
            ends[row, column] = outcomes.estimate(pair, np.exp(fit.log_ratio), fit.scores, seed=0)[2:]
    return ends


def test_the_simulated_intervals_are_those_of_weights():
    found = mean_of(*tables.yes_or_no(np.random.default_rng(1), 0.05))
    assert share_intervals([0.05], seeds=[1])[0, 0] == pytest.approx(found[["low", "high"]].tolist())


def test_the_interval_of_a_share_keeps_its_level(monkeypatch):
    monkeypatch.setattr(outcomes, "_FOLDS", 2)
    rates, draws = np.array([0.01, 0.05, 0.5]), 250
    most_misses = stats.binom.ppf(0.999, draws, 0.05)
    assert stats.binom.cdf(most_misses, draws, 0.15) < 0.01  # the chance that an 85% interval passes
    low, high = np.moveaxis(share_intervals(rates, range(draws)), -1, 0)
    misses = ((rates < low) | (high < rates)).sum(0)
    assert (misses <= most_misses).all(), misses
    assert (np.median(high - low, axis=0) < 0.03 + 0.4 * rates**0.5).all()


@pytest.mark.parametrize("method", [QUICK, "gaussian", "entropy"])
def test_under_poor_overlap_a_share_stays_between_0_and_1(method):
    for seed in range(3):
        _, estimate, low, high = mean_of(*tables.yes_or_no(np.random.default_rng(seed), 0.9, shift=4), method=method)
        assert 0 <= low <= estimate <= high <= 1
        assert high - low > 0.3


def test_groups_widen_the_interval_of_a_share_that_never_occurs():
    target, source = tables.people(np.random.default_rng(0), count=30)
    found = mean_of(target, source.assign(y=0), method="constant", group="person_id")
    assert found["high"] == pytest.approx(stats.binomtest(0, 30).proportion_ci().high)


@pytest.mark.parametrize("order", ["scattered", "one group first"])
def test_an_event_never_lowers_the_upper_limit(order):
    rng = np.random.default_rng(0)
    target, source = pair_of(rng, *({"x": rng.normal(mean, 1, 300)} for mean in (0.5, 0)))
    rows = rng.permutation(300) if order == "scattered" else np.r_[:10, 10 + rng.permutation(290)]
    answers = {f"y{count}": source.index.isin(rows[:count]) for count in (0, 1, 2, 3, 9, 10, 11, 14, 20)}
    source = source.assign(cluster=source.index // 10, **answers)
    found = dre_bench.weights(target, source, method="entropy", group="cluster", outcomes=list(answers)).outcomes
    assert found["high"].is_monotonic_increasing


@pytest.mark.parametrize("share", [0.03, 0.5, 0.97])
@pytest.mark.parametrize("correlation", [0.001, 0.3, 0.9])
def test_the_interval_of_a_share_keeps_its_level_in_clusters(share, correlation):
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 20
    concentration = 1 / correlation - 1
    misses = 0
    for _ in range(200):
        chances = rng.beta(share * concentration, (1 - share) * concentration, 30)
        low, high = share_interval(1.0 * (rng.random(600) < chances[groups]), rng.dirichlet([5] * 600), groups)
        misses += not low <= share <= high
    assert misses <= stats.binom.ppf(0.99, 200, 0.05)


def test_many_events_can_show_that_groups_are_harmless():
    answers = np.random.default_rng(0).integers(2, size=600)
    low, high = share_interval(answers, np.full(600, 1 / 600), np.arange(600) // 20)
    assert high - low < 1.3 * np.ptp(stats.binomtest(answers.sum(), 600).proportion_ci())


@pytest.mark.parametrize("codes", [(1, 2), (0, 100)])
def test_two_numbers_get_the_interval_of_a_share(codes):
    target, source = tables.people(np.random.default_rng(0), count=30)
    is_event = np.arange(len(source)) == 0
    plain, coded = (
        mean_of(target, source.assign(y=np.where(is_event, yes, no)), method="constant", group="person_id")
        for no, yes in ((0, 1), codes)
    )
    assert coded.tolist() == pytest.approx((codes[0] + np.ptp(codes) * plain).tolist())


def test_the_rows_that_answered_are_weighted_to_the_target():
    rng = np.random.default_rng(0)
    target, source = pair_of(rng, *({"age": rng.normal(mean, 10, 1500)} for mean in (48, 45)))
    is_silent = rng.random(1500) < np.where(source["age"] > 50, 0.7, 0.05)
    source["y"] = (2 * source["age"] + rng.normal(0, 5, 1500)).mask(is_silent)
    result = dre_bench.weights(target, source, method=QUICK, outcomes="y")
    unweighted, estimate, low, high = result.outcomes.loc["y"]
    assert unweighted + 5 < low < 2 * target["age"].mean() < high
    assert estimate == pytest.approx(mean_of(target, source, drop_missing=True)["estimate"])
    assert result.table.equals(dre_bench.weights(target, source, method=QUICK, exclude="y").table)
