"""What a survey statistician asks for: a default that removes bias, census tables, and a mean with its interval."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dre_bench
from dre_bench import InputError
from dre_bench.weighting import fitting
from dre_bench.weighting.encoding.reader import Reader
from dre_bench.weighting.outcomes import estimate as estimate_mean
from tests import tables
from tests.helpers import write_method
from tests.tables import closed, pair_of

pytestmark = pytest.mark.usefixtures("folder")
QUICK = "balanced:of=constant"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_default_removes_the_bias_of_ordinary_non_response(rng):
    write_method("balanced", fit="1 / 0")  # a plug-in of that name is not the default
    frame, answered = tables.frame_and_respondents(rng)
    result = dre_bench.weights(frame.drop(columns="trust"), answered, outcomes="trust")
    assert closed(frame["trust"], answered["trust"], result.table["weight"]) > 0.9
    unweighted, estimate, low, high = result.outcomes.loc["trust"]
    assert [unweighted, estimate] == pytest.approx(
        [np.average(answered["trust"], None, x) for x in (None, result.table["weight"])]
    )
    assert low < frame["trust"].mean() < high < unweighted
    assert f"Weighted mean of trust: {estimate:.3f} (95% interval {low:.3f} to {high:.3f};" in str(result)
    assert result.warnings == []


def test_tables_get_the_weights_that_the_benchmark_scores():
    draw = dre_bench.make_dataset("selected", table="randhie", rule="curved").draw(seed=1, trial=0)
    method = "balanced:of=gaussian"
    expected = dre_bench.make_method(method).fit(*draw.train).ratio(draw.train.denominator)
    np.testing.assert_allclose(dre_bench.weights(*draw.train, method=method).table["weight"], expected, rtol=1e-6)


def test_the_default_takes_every_option_at_once(rng):
    target, source = (side.assign(w=rng.uniform(1, 2, len(side))) for side in tables.people(rng, count=30))
    options = {"numerator_weight": "w", "denominator_weight": "w", "group": "person_id", "calibrate": True, "clip": 3}
    result = dre_bench.weights(target, source, save="model", folds=3, **options)
    assert (result.balance["after"].abs().max() < 1e-7, result.table["ratio"].max() <= 3) == (True, True)
    assert "--folds has no effect" in " ".join(result.notes)
    applied = dre_bench.apply("model", source)
    np.testing.assert_allclose(applied.table["weight"], result.table["weight"])
    np.testing.assert_allclose(applied.balance, result.balance, atol=1e-9)
    assert applied.effective_sample_size == pytest.approx(result.effective_sample_size)


def test_weights_that_are_all_1_are_said_to_be(pair):
    assert str(dre_bench.weights(*pair, method="constant")).count("Nothing was weighted") == 1
    assert "Nothing" not in str(dre_bench.weights(*pair, method=QUICK))


def test_the_folds_of_auto_are_used(pair, monkeypatch):
    counts = []
    monkeypatch.setattr(
        "dre_bench.methods.auto.cross_fit_all", lambda _, folds, seeds: counts.append(folds.count) or {}
    )
    for method in ("auto", "auto:folds=20"):
        dre_bench.weights(*pair, method=method, folds=2)
    assert counts == [2, 20, 20]


def test_a_rare_value_that_the_source_lacks_is_named_and_the_default_copes(rng):
    target, source = tables.survey(rng, 300)
    target.loc[:1, "sex"] = "x"
    with pytest.raises(InputError, match="the denominator has no 'x'"):
        dre_bench.weights(target, source, method=QUICK, calibrate=True)
    weights = dre_bench.weights(target, source, method=QUICK).table["weight"]
    assert closed(target["sex"] == "f", source["sex"] == "f", weights) > 0.9


def test_a_date_of_collection_brings_one_warning(rng):
    days = (pd.Timestamp(start) + pd.to_timedelta(rng.integers(90, size=300), "D") for start in ("2024-06", "2024-01"))
    (warning,) = dre_bench.weights(*pair_of(rng, *({"day": x} for x in days)), method=QUICK).warnings
    assert ("'day'" in warning, "--exclude" in warning) == (True, True)


def test_one_categorys_values_leave_room_for_the_other_columns(rng):
    target, source = pair_of(rng, *({"code": rng.choice(60, 900, p=rng.dirichlet([2] * 60))} for _ in range(2)))
    text = str(dre_bench.weights(target, source, method=QUICK, categorical="code"))
    assert "\nnoise " in text.partition("Kolmogorov")[0]


@pytest.fixture
def census(rng):
    """Cells, and a sample with too many of the young and of men."""
    cells = pd.MultiIndex.from_product([range(20, 26), ["F", "M"]], names=["age", "sex"]).to_frame(index=False)
    chances = np.where(cells["sex"] == "M", 2, 1) * (30 - cells["age"])
    return cells.assign(people=rng.integers(40, 90, 12)), cells.sample(
        500, replace=True, weights=chances, random_state=0
    )


def test_cells_with_counts_are_the_rows_that_they_stand_for(census):
    cells, sample = census
    rows = cells.loc[cells.index.repeat(cells["people"]), ["age", "sex"]]
    counted = dre_bench.weights(cells, sample, numerator_count="people", method="balanced:of=gaussian")
    pd.testing.assert_frame_equal(
        counted.table, dre_bench.weights(rows, sample, method="balanced:of=gaussian", categorical="age").table
    )
    found = dre_bench.drift(cells, sample, numerator_count="people", method="gaussian")
    assert found.p_value == dre_bench.drift(rows, sample, method="gaussian", categorical="age").p_value < 1e-3
    ranking = dre_bench.compare(cells, sample, numerator_count="people", methods="logistic", jobs=1).ranking
    assert ranking["beats_constant"][0]
    assert "--numerator-count" in dre_bench.weights(cells, sample, numerator_weight="people", method=QUICK).notes[0]


@pytest.mark.parametrize("column", ["age", "sex"])
def test_a_few_cells_of_millions_with_a_total_are_matched_exactly(column, census):
    cells, sample = census
    cells = (cells.groupby(column)["people"].sum() * 100_003).reset_index()
    Path("cells.csv").write_text(cells.to_csv(index=False) + f"Total,{cells['people'].sum()}\n")
    result = dre_bench.weights(
        "cells.csv", sample[[column]], numerator_count="people", categorical=column, method="entropy"
    )
    np.testing.assert_allclose(result.shares["after"], cells["people"] / cells["people"].sum())
    with pytest.raises(InputError, match="--numerator-count"):
        dre_bench.weights(cells, sample[[column]], numerator_weight="people")


def test_ages_that_count_the_cells_are_no_id(rng):
    cells = pd.DataFrame({"age": range(18, 80), "people": 1e6 + 0.5})
    sample = pd.DataFrame({"age": rng.integers(18, 80, 400)})
    for options in ({"numerator_count": "people"}, {"numerator_weight": "people"}):
        pair = Reader(**options).read(cells, sample)
        assert pair.samples.numerator.mean() == pytest.approx(48.5, abs=0.01)
    for counts, message in ((-1, "negative"), (np.arange(62) // 60, "add up to 2,")):
        with pytest.raises(InputError, match=message):
            dre_bench.weights(cells.assign(people=counts), sample, numerator_count="people")


def test_the_interval_is_the_closed_form_where_the_outcome_is_linear(rng):
    """Its variance is σ² Σ w² from the source, and Var(x) / n from the target."""
    target, source = pd.DataFrame({"x": rng.normal(0.5, 1, 500)}), pd.DataFrame({"x": rng.normal(size=4000)})
    source["y"] = source["x"] + rng.normal(0, 2, 4000)
    cells = target.assign(people=10_000)
    for numerator, size, options in ((target, 500, {}), (cells, np.inf, {"numerator_count": "people"})):
        result = dre_bench.weights(numerator, source, method="entropy", outcomes=["y"], **options)
        reach = 1.96 * np.sqrt(4 / result.effective_sample_size + 1 / size)
        assert np.ptp(result.outcomes.loc["y", ["low", "high"]]) / 2 == pytest.approx(reach, rel=0.06)


def test_the_interval_keeps_its_level_with_groups(rng, monkeypatch):
    monkeypatch.setattr("dre_bench.weighting.outcomes._FOLDS", 2)
    method, misses = fitting.method_for("entropy", False), 0
    for _ in range(40):
        people = np.arange(400) // 5
        x = rng.normal(size=400)[people] + rng.normal(0, 0.3, 400) + 0.4 * (people < people[200])
        rows = pd.DataFrame({"x": x, "y": x + rng.normal(size=400)[people], "person": people})
        pair = Reader(group="person").read(rows[:200], rows[200:], outcomes="y")
        fit = fitting.fit_samples(method, pair.samples, pair.sampling, 0)
        _, _, low, high = estimate_mean(pair, np.exp(fit.log_ratio), fit.scores, 0)
        misses += not low < 0.4 < high
    assert misses <= stats.binom.ppf(0.99, 40, 0.05)


def test_an_outcome_may_be_an_answer_with_gaps_and_is_no_feature(rng):
    frame, answered = tables.frame_and_respondents(rng, 400)
    answered = answered.assign(trust=np.where(answered["trust"] > 0.3, "Yes", "No"))
    answered.iloc[:5, -1] = None
    result = dre_bench.weights(frame, answered, outcomes="TRUST", method=QUICK, save="model")
    dropped = dre_bench.weights(frame, answered, outcomes="trust", method=QUICK, drop_missing=True)
    known = answered["trust"].notna()
    expected = np.average(answered["trust"][known] == "Yes", weights=dropped.table["weight"][known])
    assert result.outcomes["estimate"].tolist() == pytest.approx([expected])
    assert (result.readings["TRUST"], "missing in 5 rows" in result.notes[0]) == ("outcome: the share of 'Yes'", True)
    assert dre_bench.apply("model", answered.drop(columns="trust")).warnings == []
    assert dropped.table["weight"].notna().equals(known)
    with pytest.raises(InputError, match="has no column 'vote'"):
        dre_bench.weights(frame, answered, outcomes="vote")


@pytest.mark.parametrize("command", [dre_bench.weights, dre_bench.drift, dre_bench.compare])
def test_a_bad_seed_gets_one_message(command, pair):
    with pytest.raises(InputError, match="The seed must be a whole number from 0"):
        command(*pair, seed=-1)
