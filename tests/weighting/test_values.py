"""No value, label or row of a user's is dropped or changed on a guess."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

import dre_bench
from dre_bench import InputError
from dre_bench.weighting.encoding.reader import Reader
from tests import tables
from tests.helpers import write_method
from tests.tables import closed, pair_of

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def weigh(*samples, method="balanced:of=constant", **options):
    return dre_bench.weights(*samples, method=method, **options)


def saved(*frames, **options):
    for name, frame in zip("ab", frames, strict=True):
        frame.to_csv(f"{name}.csv", index=False, **options)
    return "a.csv", "b.csv"


def mean_of(column, result):
    return np.average(column, weights=result.table["weight"])


def test_real_zeros_are_matched(rng):
    pay = (np.where(rng.random(1000) < share, 0, rng.normal(50_000, 2000, 1000)) for share in (0.32, 0.01))
    target, source = pair_of(rng, *({"pay": side} for side in pay))
    assert closed(target["pay"], source["pay"], weigh(target, source).table["weight"]) > 0.9
    assert mean_of(source["pay"], weigh(target, source, method="entropy")) == pytest.approx(target["pay"].mean())


def test_price_tiers_stay_apart(rng):
    def prices(dear):
        return np.where(rng.random(600) < 0.2, rng.choice([999, 499], 600, p=[dear, 1 - dear]), rng.uniform(0, 30, 600))

    target, source = pair_of(rng, {"price": prices(0.9)}, {"price": prices(0.2)})
    assert mean_of(source["price"], weigh(target, source, calibrate=True)) == pytest.approx(target["price"].mean())


@pytest.mark.parametrize(
    ("value", "method"), [(9e9, "balanced:of=constant"), (9e9, "gaussian"), (-999, "balanced"), (-999, "boosting")]
)
def test_a_wild_value_is_named_and_leaves_the_other_rows_weighted(value, method, rng):
    target, source = (
        tables.coded_gaps(rng) if value < 0 else pair_of(rng, *({"x": rng.normal(x, 1, 600)} for x in (0.7, 0)))
    )
    source.loc[7, "x"] = value
    known = [side["x"].replace(value, np.nan) for side in (target, source)]
    result = weigh(target, source, method=method)
    assert closed(*known, result.table["weight"]) > 0.7
    assert all(text in result.warnings[0] for text in ("'x'", f"{value:.0f} in ", "--missing"))
    assert ("row 8 of the denominator" in result.warnings[0]) == (value > 0)
    told, emptied = weigh(target, source, missing=value), weigh(target.assign(x=known[0]), source.assign(x=known[1]))
    np.testing.assert_array_equal(told.table["weight"], emptied.table["weight"])
    assert told.warnings == []


def test_a_code_of_nines_is_named_though_it_is_near(rng):
    target, source = tables.incomes(rng)
    source.loc[:20, "income"] = -999
    assert "-999 in 21 rows" in weigh(target, source).warnings[0]


def test_missing_names_words_numbers_and_dates_in_any_spelling_and_a_model_keeps_them(rng):
    frame = pd.DataFrame({"x": rng.normal(size=40), "kind": list("ab") * 20, "day": "2024-01-02", "id": range(40)})
    coded = frame.astype(object)
    coded.loc[:2, ["x", "kind", "day"]] = [["Refused", "REFUSED", "1900-01-01"], ["-9.0", "-9", "-9"], [9, " 9", "9"]]
    options = {"missing": ["refused", -9, "9", "1900-01-01"], "method": "entropy", "save": "model"}
    result = weigh(*saved(frame, coded), **options)
    assert {result.readings[name][-9:] for name in ("x", "kind", "day")} == {"3 missing"}
    assert result.table["id"][9] == "9"
    np.testing.assert_allclose(dre_bench.apply("model", "b.csv").table["weight"], result.table["weight"])


def test_a_plug_in_gets_the_values_as_given_and_a_built_in_gets_them_tamed(rng):
    write_method("largest", fit="self.details = {'largest': denominator.max()}", ratio="np.ones(len(x))")
    target, source = tables.incomes(rng)
    source.loc[7, "income"] = 9e9
    assert max(x["largest"] for x in weigh(target, source, method="largest").details) == 9e9
    ranking = dre_bench.compare(target, source, methods=dre_bench.use("gaussian"), jobs=1).ranking
    assert ranking.set_index("method")["beats_constant"]["gaussian"]


def by_hand(target, source, weights):
    """The standardised differences and KS distances, before and after."""
    first, second, weights = target.dropna().to_numpy(float), source.dropna().to_numpy(float), weights[source.notna()]
    spread = np.sqrt((first.var() + second.var()) / 2) or 1
    series = np.ones(len(second)), weights.to_numpy()
    cuts = np.r_[first, second][:, None]
    return [
        *((first.mean() - np.average(second, weights=x)) / spread for x in series),
        *(np.abs((first <= cuts).mean(1) - (second <= cuts) @ x / x.sum()).max() for x in series),
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    seed=st.integers(0, 10_000),
    rows=st.integers(15, 120),
    gaps=st.tuples(*[st.sampled_from([0, 0.03, 0.3])] * 2),
    in_files=st.booleans(),
    method=st.sampled_from(["balanced:of=constant", "entropy"]),
)
def test_every_row_gets_a_weight_and_every_figure_is_that_of_the_cells(seed, rows, gaps, in_files, method):
    rng = np.random.default_rng(seed)

    def side(share):
        frame = pd.DataFrame(
            {
                "tail": rng.lognormal(0, 2, rows),
                "pareto": rng.pareto(1.16, rows),
                "coded": np.where(rng.random(rows) < 0.1, rng.choice([-999, 9e9]), rng.normal(size=rows)),
                "claims": rng.poisson(0.3, rows),
                "name": rng.choice(["Max", "SD", "Media", "NA", "-", "Total Recall"], rows),
            }
        )
        return frame.mask(rng.random(frame.shape) < share).assign(kept=rng.normal(size=rows))

    target, source = map(side, gaps)
    result = weigh(*(saved(target, source) if in_files else (target, source)), method=method)
    weights = result.table["weight"]
    assert len(weights.dropna()) == rows
    for name in ("tail", "pareto", "coded", "claims"):
        found = [*result.balance.loc[name], *result.distributions.loc[name, ["ks_before", "ks_after"]]]
        assert found == pytest.approx(by_hand(target[name], source[name], weights), abs=1e-9)
    counts = pd.concat([target, source])["name"].value_counts()
    for label in counts.index[counts >= 5]:
        first, second = (x["name"].eq(label).astype(float).mask(x["name"].isna()) for x in (target, source))
        after = np.average(second.dropna(), weights=weights[second.notna()])
        assert result.shares.loc["name", label].tolist() == pytest.approx([first.mean(), second.mean(), after])
        if f"name = {label}" in result.balance.index:
            assert result.balance.loc[f"name = {label}"].tolist() == pytest.approx(by_hand(first, second, weights)[:2])


@pytest.mark.parametrize("row", [0, -1])
@pytest.mark.parametrize("word", ["Max", "SD", "Media", "Mary Ann"])
def test_a_row_with_the_name_of_a_statistic_is_a_row(word, row, rng):
    frame = pd.DataFrame({"who": ["Al", "Bo"] * 20, "age": rng.integers(20, 70, 40), "kids": rng.poisson(1, 40)})
    frame.iloc[row] = [word, np.nan, np.nan] if " " in word else [word, round(frame["age"].mean()), 1]
    for samples in (saved(frame, frame), (frame, frame)):
        result = weigh(*samples, save="model")
        assert (result.table["weight"].notna().all(), result.warnings) == (True, [])
        assert dre_bench.apply("model", samples[1]).table["weight"].notna().all()


@pytest.mark.parametrize("columns", [["claims"], ["claims", "age"]])
def test_four_claims_after_four_ones_are_no_total(columns, rng):
    frame = pd.DataFrame({"claims": [0] * 30 + [1] * 4 + [4], "age": rng.integers(20, 70, 35)})[columns]
    pair = Reader().read(*saved(frame, frame))
    assert (pair.usable.all(), pair.remarks.warnings) == (True, [])


def test_a_long_name_with_nothing_beside_it_stays_and_is_named(rng):
    frame = pd.DataFrame({"who": ["Al", "Bo"] * 10 + ["Ann van der Berg"], "age": [*rng.integers(20, 70, 20), None]})
    pair = Reader().read(*saved(frame, frame))
    assert (pair.usable.all(), "row 21 of a.csv is a footnote" in pair.remarks.warnings[0]) == (True, True)


@pytest.mark.parametrize("codes", [("3.1", "3.10"), ("038.9", "38.9"), ("1", "1.0")])
def test_a_category_in_a_text_file_is_its_text(codes, rng):
    frames = pair_of(rng, *({"code": rng.choice(codes, 200, p=[x, 1 - x])} for x in (0.8, 0.2)))
    assert dre_bench.drift(*saved(*frames), categorical="code", method="gaussian").p_value < 1e-9
    result = weigh(*saved(*frames), categorical="code", save="model")
    np.testing.assert_allclose(dre_bench.apply("model", "b.csv").table["weight"], result.table["weight"])
    np.testing.assert_allclose(result.model.ratio("b.csv"), result.table["weight"])
    frames[0].loc[:99, "code"] = "V10"  # which makes it a category, though the other file has numbers alone
    assert set(weigh(*saved(*frames)).shares.loc["code"].index) == {*codes, "V10"}


@pytest.mark.parametrize(
    ("label", "others", "share"), [("NA", ["EU", "AS"], 0.6), ("-", ["+"], 0.6), ("NA", ["EU"], 1)]
)
def test_among_words_na_and_a_dash_are_labels(label, others, share, rng):
    target, source = pair_of(rng, *({"region": rng.choice(others, 200)} for _ in range(2)))
    target.loc[rng.random(200) < share, "region"] = label
    result = weigh(*saved(target, source))
    assert f"the value '{label}' is" in result.warnings[0]
    assert "--missing" in result.notes[0]
    with pytest.raises(InputError, match=f"the denominator has no '{label}'"):
        weigh(*saved(target, source), calibrate=True)


@pytest.mark.parametrize("in_files", [True, False])
def test_true_and_1_are_one_category(in_files, rng):
    target, source = pair_of(rng, {"flag": rng.random(200) < 0.5}, {"flag": rng.integers(2, size=200)})
    samples = saved(target, source) if in_files else (target, source)
    found = dre_bench.drift(*samples, categorical="flag", method="gaussian")
    assert (found.readings["flag"], found.p_value > 0.05) == ("category of 2 values", True)


def test_labels_keep_their_letter_case_and_merged_spellings_are_noted(rng):
    target, source = pair_of(rng, *({"city": rng.choice(["New York", "missing", "Other", None], 99)} for _ in range(2)))
    source.loc[:1, "city"] = ["new  york", "Rare"]
    result = weigh(target, source)
    assert set(result.shares.loc["city"].index) == {"New York", "missing", "Other", "(other)", "(missing)"}
    assert result.balance.index.is_unique
    assert "'New York' and 'new york'" in result.notes[0]


def test_rounding_is_named(rng):
    levels = rng.choice(np.log([2, 3, 5, 7]), (2, 300))
    assert "rounding" in weigh(*pair_of(rng, {"x": levels[0]}, {"x": levels[1].round(2)})).warnings[0]
    thirds = rng.choice([0, 1, 2, 3, 4, 5, 1 / 3], (2, 300))
    assert "rounding" in weigh(*pair_of(rng, {"x": thirds[0].round(3)}, {"x": thirds[1]})).warnings[0]
    assert weigh(*pair_of(rng, {"x": levels[0].round(2)}, {"x": levels[1].round(2)})).warnings == []


def column_of(cells, **options):
    Path("b.csv").write_text("\n".join(["value", *cells * 10]))
    return Reader(**options).read("b.csv", "b.csv")


def test_versions_are_text_and_dates_are_not_guessed():
    assert column_of(["2.1.10", "2.1.11", "3.2.12"]).remarks.readings["value"] == "category of 3 values"
    with pytest.raises(InputError, match="'25/03/55', which may be of this century or the last"):
        column_of(["25/03/77", "25/03/55"])
    days = [column_of(["01.02.1970"], day_first=first).samples.numerator[0, 0] for first in (False, True, None)]
    assert days == [1, 31, 31]
    assert column_of(["25/03/2055", "2060-01-01"]).remarks.readings["value"] == "date"


def test_names_alone_make_no_ids_or_sampling_weights(rng):
    frame = pd.DataFrame({"valid_id": rng.integers(2, size=40), "wt71": rng.normal(70, 9, 40)})
    for samples in (saved(frame, frame), (frame, frame)):
        result = weigh(*samples, save="model", method="entropy")
        assert set(result.readings.values()) == {"number"}
        assert [note for note in result.notes if "Nothing" not in note] == []
        assert list(dre_bench.apply("model", samples[1]).table) == ["row", "weight"]


def test_a_category_that_became_free_text_is_drift(rng):
    new, old = pair_of(rng, {"plan": [f"plan {n:x}z" for n in range(600)]}, {"plan": rng.choice(["a", "b"], 200)})
    found = dre_bench.drift(new, old, method="gaussian")
    assert (found.p_value < 1e-9, found.columns.index[0]) == (True, "plan")
    assert "p < 1e-16" in str(found)
