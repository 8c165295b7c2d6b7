"""A table of cells is matched by post-stratification, and a table of shares has no sampling error."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from scipy import stats

import dre_bench
from dre_bench import InputError
from dre_bench.weighting.encoding.reader import Reader

pytestmark = pytest.mark.usefixtures("folder")
KEYS = {
    "region": ["north", "south", "west"],
    "band": [1, 2, 3],
    "age": list(range(18, 43)),
    "county_id": [7, 11],
    "years": [*map(str, range(70, 85)), "85+"],
    "dose": [0.5, 1.5],
    "town": [f"town {number}" for number in range(120)],
}


def grid(*names):
    return pd.MultiIndex.from_product([KEYS[name] for name in names], names=names).to_frame(index=False)


def repeated(cells, rows):
    keys = cells.drop(columns="people", errors="ignore")
    return keys.loc[keys.index.repeat(rows)].reset_index(drop=True)


def weigh(cells, source, **options):
    return dre_bench.weights(cells, source, numerator_count="people", **options)


def shares_of(cells, source, weights):
    keys = list(cells.columns.drop("people"))
    totals = source.assign(weight=weights).groupby(keys, as_index=False)["weight"].sum()
    return cells.merge(totals, how="left")["weight"].fillna(0).to_numpy() / totals["weight"].sum()


CELLS = grid("region", "band").assign(people=[900, 200, 400, 300, 1200, 500, 700, 600, 200])
SHARES = CELLS["people"].to_numpy() / 5000
ROWS = np.array([10, 30, 20, 25, 15, 5, 40, 12, 33])
SOURCE = repeated(CELLS, ROWS)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    seed=st.integers(0, 10_000),
    names=st.lists(
        st.sampled_from(["region", "band", "age", "county_id", "dose"]), min_size=1, max_size=3, unique=True
    ),
    scale=st.sampled_from([1, 1, 1000, 1 / 7001]),
    weighted=st.booleans(),
    calibrate=st.booleans(),
)
def test_cells_of_five_rows_get_the_tables_shares(seed, names, scale, weighted, calibrate):
    rng = np.random.default_rng(seed)
    cells = grid(*names)
    source = repeated(cells, rng.integers(5, 9, len(cells)))
    source["w"] = rng.lognormal(0, 1, len(source)) if weighted else 1
    cells["people"] = scale * rng.integers(5, 30, len(cells))
    if len(cells) > 5:  # one cell counts nobody, and one is not listed
        cells.loc[1, "people"] = 0
        cells = cells.drop(3)
    cells = cells.sample(frac=1, random_state=seed)
    result = weigh(cells, source, denominator_weight="w", calibrate=calibrate, save="model")
    expected = cells["people"] / cells["people"].sum()
    np.testing.assert_allclose(shares_of(cells, source, result.table["weight"]), expected, rtol=1e-9)
    np.testing.assert_allclose(dre_bench.apply("model", source).table["weight"], result.table["weight"], rtol=1e-12)


@pytest.mark.parametrize("key", KEYS)
def test_every_kind_of_key_is_matched(key):
    cells = grid(key).assign(people=5 + np.arange(len(KEYS[key])) % 7)
    source = repeated(cells, 5)
    result = weigh(cells, source)
    np.testing.assert_allclose(
        shares_of(cells, source, result.table["weight"]), cells["people"] / cells["people"].sum()
    )
    assert f"{len(cells)} of {len(cells)} cells are matched exactly" in result.verdict


def test_integer_keys_are_categories_however_they_are_written():
    written = SOURCE.assign(band=SOURCE["band"].map("0{}".format), income=np.arange(len(SOURCE)) ** 0.5)
    written.to_csv("s.csv", index=False)
    result = weigh(CELLS, "s.csv", out="w.csv")
    assert (result.readings["band"], result.warnings) == ("category of 3 values", [])
    for table in (result.table, dre_bench.apply(result.model, "s.csv").table):
        np.testing.assert_allclose(shares_of(CELLS, SOURCE, table["weight"]), SHARES)
    assert weigh(CELLS, SOURCE, method="entropy").readings["band"] == "category of 3 values"


@pytest.mark.parametrize("calibrate", [False, True])
def test_thin_cells_are_smoothed_and_leave_the_others_exact(calibrate):
    rows = np.array([20, 1, 0, 4, 25, 3, 15, 3, 2])
    source = repeated(CELLS, rows)
    result = weigh(CELLS, source, calibrate=calibrate)
    found = shares_of(CELLS, source, result.table["weight"])
    np.testing.assert_allclose(found[rows >= 5], SHARES[rows >= 5])
    assert "3 of 9 cells are matched exactly. Cells with under 5 rows hold 44.0% of the target" in result.verdict
    np.testing.assert_allclose(dre_bench.apply(result.model, source).table["weight"], result.table["weight"])
    if calibrate:
        assert result.balance["after"].abs().max() < 1e-7
    else:
        thin = (rows > 0) & (rows < 5)
        assert np.std(np.log(found[thin] / rows[thin])) < np.std(np.log(SHARES[thin] / rows[thin]))


@pytest.mark.parametrize("rows_of_last", [1, 30])
def test_no_single_row_stands_in_for_a_large_empty_cell(rows_of_last):
    source = repeated(CELLS, [0, *ROWS[1:-1], rows_of_last])
    result = weigh(CELLS, source)
    assert result.table["weight"].max() < 10.001
    assert any(
        "18.0% of the target is in cells that the source lacks, such as 'band = 1'" in x for x in result.warnings
    )
    found = shares_of(CELLS, source, result.table["weight"])
    np.testing.assert_allclose(found[1:-1] / found[1], SHARES[1:-1] / SHARES[1])


def test_rows_outside_the_table_get_no_weight_and_their_labels_stay_private():
    source = pd.concat([SOURCE, pd.DataFrame({"region": ["Atlantis"], "band": [1]})], ignore_index=True)
    result = weigh(CELLS, source, save="model", out="w.csv")
    (warning,) = result.warnings
    assert "their weight is 0. The first is row 191." in warning
    assert dre_bench.apply("model", source).table["weight"].iloc[-1] == result.table["weight"].iloc[-1] == 0
    assert b"Atlantis" not in Path("model").read_bytes()
    with pytest.raises(InputError, match="No row of the source is in a cell"):
        weigh(CELLS, SOURCE.assign(region=SOURCE["region"].str[0]))


def test_a_row_that_lacks_a_key_gets_the_mean_ratio_of_its_possible_cells():
    source = pd.concat([SOURCE, pd.DataFrame({"region": ["north", None]})], ignore_index=True)
    weights = weigh(CELLS, source).table["weight"]
    np.testing.assert_allclose(shares_of(CELLS, SOURCE, weights[:-2]), SHARES)
    np.testing.assert_allclose(weights[-2:], [weights[:60].mean(), 1])
    calibrated = weigh(CELLS, source, calibrate=True)
    np.testing.assert_allclose(calibrated.shares.loc["region", "after"][KEYS["region"]], [0.3, 0.4, 0.3])
    assert calibrated.table["weight"].min() > 0.01


@pytest.mark.parametrize("key", ["region", "band", "age"])
def test_a_missing_key_is_neither_an_imbalance_nor_an_unlisted_value(key):
    cells = grid(key).assign(people=100 + np.arange(len(KEYS[key])))
    complete = repeated(cells, 8)
    unlisted = {"region": "east", "band": 4, "age": 43}[key]
    source = pd.concat([complete, pd.DataFrame({key: [None] * 20 + [unlisted]})], ignore_index=True)
    result = weigh(cells, source)
    weights = result.table["weight"]
    np.testing.assert_allclose(shares_of(cells, complete, weights[:-21]), cells["people"] / cells["people"].sum())
    np.testing.assert_allclose(weights[-21:], [weights[:-21].mean()] * 20 + [0])
    assert ("\nBalanced" in result.verdict, len(result.warnings)) == (True, 1)


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_cap_holds_and_the_verdict_says_that_it_moved_cells(calibrate):
    result = weigh(CELLS, SOURCE, clip=3, calibrate=calibrate)
    assert result.table["weight"].max() == pytest.approx(3)
    assert "Cells that the cap or the calibration moved hold" in result.verdict
    assert (result.balance["after"].abs().max() < 1e-7) == calibrate
    np.testing.assert_allclose(dre_bench.apply(result.model, SOURCE).table["weight"], result.table["weight"])


def test_those_who_answered_are_post_stratified_anew():
    rng = np.random.default_rng(0)
    source = repeated(CELLS, 3 * ROWS)
    source["y"] = source["band"] * (source["region"] == "south") + rng.normal(size=len(source))
    source.loc[(source["band"] == 2) & (source.index % 2 == 0), "y"] = np.nan
    _, estimate, low, high = weigh(CELLS, source, outcomes="y").outcomes.loc["y"]
    cells = source.groupby(["region", "band"])["y"]
    assert estimate == pytest.approx(SHARES @ cells.mean())
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(SHARES**2 @ (cells.var() / cells.count())), rel=0.15)


def test_a_table_that_is_no_set_of_strata_is_fitted_as_a_sample():
    rng = np.random.default_rng(0)
    midpoints = pd.DataFrame({"age": [25, 45, 65], "people": [300, 400, 300]})
    rows = pd.DataFrame(rng.choice(list("abcd"), (400, 4)), columns=list("wxyz"))
    sparse = rows[:200].value_counts().reset_index(name="people")
    for cells, source in ((midpoints, pd.DataFrame({"age": rng.integers(18, 75, 200)})), (sparse, rows[200:])):
        pair = Reader(numerator_count="people").read(cells, source, exact_counts=True, stratify=True)
        assert not pair.is_stratified
        assert "is fitted as a sample" in pair.remarks.notes[0]


def test_keys_with_too_many_labels_to_keep_apart_are_pooled(monkeypatch):
    monkeypatch.setattr("dre_bench.reading.limits.MOST_CELLS", 110 * 1200)
    cells = grid("town").assign(people=10)
    pair = Reader(numerator_count="people").read(cells, repeated(cells, 5), exact_counts=True, stratify=True)
    assert (pair.is_stratified, "too many values" in pair.remarks.notes[0]) == (False, True)


PERCENT = pd.DataFrame({"group": list("abcd"), "people": [40.5, 29.5, 19.8, 10.2]})
SURVEY = repeated(PERCENT, [1320, 1200, 800, 680])


@pytest.mark.parametrize("whole", [1, 100])
def test_shares_add_nothing_to_an_interval(whole):
    source = SURVEY.assign(y=10 * (SURVEY["group"] == "a") + np.random.default_rng(0).normal(0, 0.5, 4000))
    cells = PERCENT.assign(people=PERCENT["people"] * whole / 100)
    result = weigh(cells, source, outcomes="y")
    _, _, low, high = result.outcomes.loc["y"]
    assert (high - low) / 2 == pytest.approx(1.96 * 0.5 / np.sqrt(result.effective_sample_size), rel=0.05)


def test_drift_from_shares_is_a_test_of_one_sample():
    cells = pd.DataFrame({"group": ["a", "b"], "people": [0.5, 0.5]})
    found = dre_bench.drift(cells, repeated(cells, [4130, 3870]), numerator_count="people", method="constant")
    # Each of the two indicators is tested, and corrected for.
    assert found.columns["p_value"].item() == pytest.approx(2 * stats.binomtest(4130, 8000).pvalue, rel=0.1)


def test_the_warnings_take_shares_as_exact():
    source = SURVEY[::10]
    for people, is_warned in ((PERCENT["people"], True), (PERCENT["people"].round(), False)):
        warnings = weigh(PERCENT.assign(people=people), source, method="constant").warnings
        assert any("barely reduce" in warning for warning in warnings) == is_warned


@pytest.mark.parametrize("has_margins", [False, True])
def test_whole_counts_that_add_up_to_100_stay_counts_with_a_note(has_margins):
    cells = PERCENT.assign(people=[40, 30, 20, 10])
    source = SURVEY[::10]
    if has_margins:
        cells = pd.concat([cells, pd.DataFrame({"sex": ["f", "m"], "people": [50, 50]})])
        source = source.assign(sex=np.resize(["f", "m"], len(source)))
    reader = Reader(numerator_count="people")
    pair = reader.read(cells, source, margins=True)
    assert pair.population * len(pair.samples.numerator) == pytest.approx(100)
    assert "divide them by 100" in pair.remarks.notes[0]
    assert reader.read(cells.assign(people=cells["people"] / 100), source, margins=True).population == np.inf
