"""Tables as they really are. Where the method is not the point, a cheap one stands in for the default."""

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError
from tests import tables
from tests.tables import closed


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def weigh(*samples, method="gaussian", **options):
    return dre_bench.weights(*samples, method=method, **options)


def test_single_and_double_precision_are_one_value(rng):
    weights = weigh(*tables.two_precisions(rng), method="boosting", folds=2).table["weight"]
    assert weights.between(0.6, 1.6).all()


def test_far_rows_get_bounded_ratios_and_a_warning(rng, caplog):
    target, source = tables.incomes(rng)
    result = weigh(target, source)
    ratios = result.model.ratio(pd.DataFrame({"income": [50_000, 450_000, 200_000], "noise": 0}))
    assert ratios.max() < 10 * result.table["weight"].max()
    assert "2 of 3 rows" in caplog.text


@pytest.mark.parametrize("categorical", [(), "code"])
def test_a_value_that_the_source_lacks_is_named(categorical, rng):
    warning = weigh(*tables.absent_code(rng), categorical=categorical).warnings[0]
    assert warning.startswith("Poor overlap: in column 'code', the value '3' is")


@pytest.mark.parametrize("method", ["gaussian", "balanced:of=gaussian"])
def test_a_combination_that_the_source_lacks_is_announced(method, rng):
    target, source = rng.normal(size=(2, 600, 2))
    source[:, 1] = source[:, 0] + 0.1 * source[:, 1]
    assert "combination of values" in weigh(target, source, method=method).warnings[0]


def test_codes_are_matched_as_categories_and_otherwise_pointed_out(rng):
    target, source, favoured = tables.many_codes(rng)
    result = weigh(target, source, method="logistic:penalty=l1,folds=3", categorical="code")
    assert closed(target["code"].isin(favoured), source["code"].isin(favoured), result.table["weight"]) > 0.75
    assert result.warnings == []
    assert "--categorical" in " ".join(weigh(target, source).warnings)


def test_rows_with_gaps_stay_and_dropping_them_is_warned_of(rng):
    target, source = tables.gaps_among_the_old(rng)
    weights = weigh(target, source, method="boosting:learning_rate=0.3", folds=3).table["weight"]
    assert closed(target["age"], source["age"], weights) > 0.75
    assert "differ from the rest in column 'age'" in weigh(target, source, drop_missing=True).warnings[0]
    target["income"] = np.where(rng.random(600) < 0.3, np.nan, rng.normal(1000 * target["age"], 10_000))
    assert "dropped" not in " ".join(weigh(target, source, drop_missing=True).warnings)


def test_the_default_uses_text_categories_and_dates_and_sets_names_aside(rng):
    target, source = tables.survey(rng)
    result = dre_bench.weights(target, source, jobs=2)
    for value in (lambda x: x["sex"] == "f", lambda x: x["region"] == 1, lambda x: x["joined"].astype("int64")):
        assert closed(value(target), value(source), result.table["weight"]) > 0.75
    readings = [result.readings[name] for name in ("sex", "joined", "name")]
    assert readings == ["category of 2 values", "date", "set aside: free text"]
    new = source[:3].assign(sex=["F ", None, "x"], joined=["2021-03-01", None, "2021-03-01"])
    assert (result.model.ratio(new) > 0).all()


def test_a_stray_word_among_numbers_is_refused_by_row(rng):
    target, source = tables.incomes(rng)
    source = source.astype(object)
    source.loc[40, "income"] = "lots"
    with pytest.raises(InputError, match="column 'income', row 41 of the data holds 'lots'"):
        weigh(target, source)


def test_the_weighted_target_is_matched_and_a_forgotten_weight_is_noted(rng):
    target, source = tables.weighted_target(rng)
    weights = weigh(target, source, numerator_weight="weight").table["weight"]
    expected = np.average(target["urban"], weights=target["weight"])
    assert np.average(source["urban"], weights=weights) == pytest.approx(expected, abs=0.03)
    assert "--numerator-weight" in weigh(target, source.assign(weight=1.0)).notes[0]


def test_a_persons_rows_stay_together(rng):
    class Memory:
        """The ratio is 2 for a person who was seen."""

        def fit(self, numerator, denominator, *, seed):
            self.seen = denominator
            return self

        def ratio(self, x):
            return 1.0 + (np.abs(x[:, None] - self.seen).max(2).min(1) < 0.5)

    samples = tables.people(rng, count=20, columns=12)
    leaked, grouped = (weigh(*samples, method=Memory(), group=group) for group in (None, "person_id"))
    assert (set(leaked.table["weight"]), set(grouped.table["weight"])) == ({2}, {1})
    assert "--group person_id" in leaked.notes[1]
    assert list(grouped.table) == ["row", "person_id", "weight"]


def test_few_rows_of_many_equal_columns_raise_no_alarm_and_stay_near_1(rng):
    result = weigh(rng.normal(size=(20, 300)), rng.normal(size=(100, 300)), method="balanced:of=constant")
    assert (result.warnings, (result.table["weight"] - 1).abs().mean() < 0.2) == ([], True)


def test_a_string_is_one_name(rng):
    assert list(weigh(*tables.incomes(rng), exclude="noise").balance.index) == ["income"]


def test_equal_means_do_not_hide_other_differences(rng):
    target = np.where(rng.random(600) < 0.7, 0, rng.exponential(2, 600))
    source = np.where(rng.random(600) < 0.4, 0, rng.exponential(1, 600))
    result = weigh(target, source, method="entropy")
    assert result.shares.loc[("0", "0")].tolist() == pytest.approx([0.7, 0.4, 0.4], abs=0.06)
    assert any("Kolmogorov-Smirnov" in warning for warning in result.warnings)
