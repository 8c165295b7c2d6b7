"""A row is set aside only if its label and its arithmetic agree, and only a table of counts refuses one."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

import dre_bench
from dre_bench import InputError
from dre_bench.reading.numerals import Marks
from dre_bench.reading.table import Remarks, Table
from dre_bench.reading.totals import without_totals
from dre_bench.weighting.encoding.reader import Reader

pytestmark = pytest.mark.usefixtures("folder")
in_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "region": np.repeat(["East", "North", "West"], 60),
        "sex": RNG.choice(["f", "m"], 180),
        "age": RNG.integers(18, 80, 180),
        "spend": RNG.gamma(4, 15, 180).round(2),
    }
)
CELLS = PEOPLE.groupby(["region", "sex"], as_index=False).agg(people=("age", "sum"))


def saved(frame, name="b.csv"):
    frame.to_excel(name, index=False) if name.endswith("xlsx") else frame.to_csv(name, index=False)
    return name


def with_rows(frame, *rows):
    return pd.concat([frame.astype(object), pd.DataFrame(rows, dtype=object)], ignore_index=True)


def with_subtotals(frame, label, sums, above=False):
    """``label`` gives the keys of the row that goes with a region."""
    parts = []
    for region, block in frame.groupby("region"):
        row = pd.DataFrame([{**label(region), **block[sums].sum().round(2)}], columns=frame.columns, dtype=object)
        parts += [row, block] if above else [block, row]
    return pd.concat(parts, ignore_index=True)


def assert_kept_with_a_note(pair, rows):
    assert pair.usable[[int(row) - 1 for row in re.findall(r"\d+", rows)]].all()
    assert any(f"looks like a summary: {rows} of" in note for note in pair.remarks.notes)


def counted(cells, source=PEOPLE[["region", "sex"]], method="entropy", **options):
    return dre_bench.weights(cells, source, numerator_count="people", method=method, **options)


@pytest.mark.parametrize("bands", [[12, 22, 38], ["young", "middle", "old"], ["0-17", "18-64", "65+"]])
def test_a_cell_that_holds_half_of_the_people_is_a_cell(bands):
    cells = pd.DataFrame({"band": bands, "people": [200_000, 300_000, 500_000]})
    source = pd.DataFrame({"band": np.repeat(bands, [250, 150, 100]), "age": np.repeat([12, 22, 38], [250, 150, 100])})
    for order in permutations(range(3)):
        method = "balanced" if order == (0, 1, 2) and bands[0] == 12 else "balanced:of=constant"
        result = counted(saved(cells.iloc[list(order)]), source, method, outcomes="age")
        assert result.outcomes["estimate"].item() == pytest.approx(28, abs=0.05)


LABELS = ["North", "Other", "All other", "Max", "Media", "Totally", "Average", "N", "Summer", "65+", "Under 5", "7"]


@in_a_folder
@given(data=st.data(), labels=st.lists(st.sampled_from(LABELS), min_size=2, max_size=5, unique=True))
def test_no_cell_is_dropped_and_the_order_of_cells_changes_no_weight(data, labels):
    keys = {"kind": labels} | data.draw(st.sampled_from([{}, {"sex": ["f", "m"]}, {"age": [20, 40, 60]}]))
    cells = pd.MultiIndex.from_product(list(keys.values()), names=list(keys)).to_frame(index=False)
    counts = data.draw(st.lists(st.integers(1, 5), min_size=len(cells) - 1, max_size=len(cells) - 1))
    last = data.draw(st.sampled_from([sum(counts), np.mean(counts), 3]))
    source = saved(cells.loc[cells.index.repeat(5 + np.arange(len(cells)) % 4)], "source.csv")
    cells["people"] = np.round(data.draw(st.sampled_from([10, 100_000])) * np.array([*counts, last])).astype(int)
    shuffled = cells.iloc[data.draw(st.permutations(range(len(cells))))]
    first, second = (counted(saved(x), source, "balanced:of=gaussian") for x in (cells, shuffled))
    pd.testing.assert_frame_equal(first.table, second.table, check_exact=True)
    shares = cells.groupby("kind")["people"].sum() / cells["people"].sum()
    np.testing.assert_allclose(first.shares.loc["kind", "numerator"][shares.index], shares)


def test_a_cell_of_all_the_others_is_no_total_though_the_source_lacks_it():
    cells = pd.DataFrame({"region": ["East", "North", "All other"], "people": [200, 300, 500]})
    assert counted(saved(cells), PEOPLE[["region"]]).shares.loc[("region", "All other"), "numerator"] == pytest.approx(
        0.5
    )


@in_a_folder
@given(seed=st.integers(0, 1000), rows=st.integers(10, 40), columns=st.integers(1, 3), row=st.sampled_from([0, 5, -1]))
def test_arithmetic_alone_removes_no_row(seed, rows, columns, row):
    frame = pd.DataFrame(np.random.default_rng(seed).poisson(2, (rows, columns))).add_prefix("x")
    frame.iloc[row] = frame.sum() - frame.iloc[row]
    assert Reader().read(*[saved(frame.assign(shop=np.resize(["a", "b"], rows)))] * 2).usable.all()


@in_a_folder
@given(seed=st.integers(0, 1000), rows=st.integers(10, 40), columns=st.integers(1, 3), rate=st.floats(0.05, 3))
def test_small_counts_in_a_file_are_not_taken_for_totals(seed, rows, columns, rate):
    counts = np.random.default_rng(seed).poisson(rate, (rows, columns))
    assert Reader().read(*[saved(pd.DataFrame(counts).add_prefix("x"))] * 2).usable.all()


@in_a_folder
@given(seed=st.integers(0, 1000), share=st.sampled_from([0.01, 0.1, 0.4]))
def test_rows_with_missing_values_and_ratings_of_average_are_data(seed, share):
    rng = np.random.default_rng(seed)
    frame = PEOPLE.assign(kids=rng.poisson(1, 180), rating=rng.choice(["Poor", "Average", "Above average"], 180))
    frame = frame.mask(rng.random(frame.shape) < share).dropna(how="all").astype(object)
    frame["film"] = rng.choice(["Total Recall", "Mean Girls", "Up"], len(frame), p=[0.01, 0.01, 0.98])
    assert Reader().read(*[saved(frame)] * 2).usable.all()


LABELLED = {
    "in the other key": lambda region: {"region": region, "sex": "Total"},
    "as Excel writes them": lambda region: {"region": f"{region} Total"},
    "subtotal": lambda region: {"region": "Subtotal"},
    "all": lambda region: {"region": region, "sex": "All"},
    "total for": lambda region: {"region": f"Total for {region}:"},
}
UNLABELLED = {"region": lambda region: {"region": region}, "no key": lambda region: {}}


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("label", LABELLED.values(), ids=LABELLED)
def test_labelled_subtotals_give_the_clean_files_result(label, above):
    cells = with_rows(with_subtotals(CELLS, label, ["people"], above), {"region": "Total", **CELLS[["people"]].sum()})
    pd.testing.assert_frame_equal(counted(saved(cells)).table, counted(CELLS).table)
    rows = with_subtotals(PEOPLE, label, ["spend"], above)
    pair = Reader().read(PEOPLE, saved(with_rows(rows, {"region": "Grand Total", "spend": PEOPLE["spend"].sum()})))
    np.testing.assert_allclose(*pair.samples)
    assert (np.flatnonzero(~pair.usable) + 1).tolist() == ([1, 62, 123, 184] if above else [61, 122, 183, 184])


@pytest.mark.parametrize("name", ["b.csv", "b.xlsx"])
@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("label", UNLABELLED.values(), ids=UNLABELLED)
def test_subtotals_with_blank_keys_are_refused_among_counts_and_noted_among_rows(label, above, name):
    with pytest.raises(InputError, match=f"row {1 if above else 3} of {name} .* delete it"):
        counted(saved(with_subtotals(CELLS, label, ["people"], above), name))
    for sums in (["spend"], ["age", "spend"]):
        pair = Reader().read(PEOPLE, saved(with_subtotals(PEOPLE, label, sums, above), name), outcomes="spend")
        assert_kept_with_a_note(pair, "rows 1, 62, 123" if above else "rows 61, 122, 183")


def test_a_subtotal_that_was_rounded_or_holds_a_suppressed_cell_is_refused():
    cells = with_subtotals(CELLS, UNLABELLED["region"], ["people"])
    for changed in (cells.assign(people=cells["people"].astype(float).round(-2)), cells.drop([0, 3, 6])):
        with pytest.raises(InputError, match="Cannot tell whether row"):
            counted(saved(changed))


def test_a_subtotal_is_refused_though_the_source_lacks_its_blank_key():
    cells = with_rows(CELLS, {"region": "West", "people": CELLS["people"][4:].sum()})
    with pytest.raises(InputError, match="row 7"):
        counted(saved(cells), PEOPLE[["region"]])


def test_a_dash_for_the_unit_of_the_counts_is_set_aside():
    Path("b.csv").write_text(CELLS.to_csv(index=False).replace("people\n", "people\n,,-\n"))
    pd.testing.assert_frame_equal(counted("b.csv").table, counted(CELLS).table)


def test_keys_that_a_pivot_table_writes_only_once_are_refused():
    with pytest.raises(InputError, match=r"row 2 of b\.csv"):
        counted(saved(CELLS.assign(region=CELLS["region"].mask(CELLS["region"].duplicated()))))


def test_a_small_cell_with_a_blank_key_is_a_missing_value():
    source = PEOPLE[["region", "sex"]].assign(sex=PEOPLE["sex"].mask(PEOPLE.index % 9 == 0))
    result = counted(saved(with_rows(CELLS, {"region": "East", "people": 400})), source)
    assert result.shares.loc[("sex", "missing"), "after"] == pytest.approx(400 / (400 + CELLS["people"].sum()))


TOTAL = {"region": "Total", **PEOPLE[["age", "spend"]].sum()}
MEAN = {"region": "Average:", **PEOPLE[["age", "spend"]].mean().round(1)}


@pytest.mark.parametrize("rows", [[TOTAL], [MEAN], [TOTAL, MEAN], [{**TOTAL, "age": MEAN["age"]}]])
def test_totals_and_means_are_set_aside_in_a_file_and_in_a_frame(rows, caplog):
    frame = with_rows(PEOPLE, *rows)
    for source in (saved(frame), frame, saved(frame[::-1], "top.csv")):
        result = dre_bench.weights(PEOPLE, source, method="entropy")
        weights = result.table["weight"]
        assert (weights.isna().sum(), result.balance["before"].abs().max()) == pytest.approx((len(rows), 0))
        assert dre_bench.apply(result.model, source).table["weight"].isna().equals(weights.isna())
    assert "Set aside as totals or means: row" in caplog.text


@pytest.mark.parametrize(
    "rows",
    [[{**TOTAL, "age": 7000, "spend": 7000}], [{**TOTAL, "region": None}], [TOTAL, {"region": "Max", "age": 79}]],
)
def test_a_row_in_doubt_is_kept_with_a_note(rows):
    assert_kept_with_a_note(Reader().read(PEOPLE, saved(with_rows(PEOPLE, *rows))), f"row {180 + len(rows)}")


def test_sums_below_a_table_of_numbers_are_kept_with_a_note():
    numbers = PEOPLE[["age", "spend"]]
    assert_kept_with_a_note(Reader().read(numbers, saved(with_rows(numbers, numbers.sum().to_dict()))), "row 181")


NAMESAKES = ["Total Energies", "All Nippon Airways", "Total", "All", "Average Joe's", "Gesamt Bau", "Banco Total"]


def clean_table(rng):
    """Return firms, of which the largest is named like a total, or ratings of which some are "Average" or "All"."""
    rows = rng.choice([12, 30, 100])
    draws = [rng.lognormal(5, 1.5, rows), rng.normal(50, 10, rows), rng.poisson(rng.choice([0.2, 3]), rows)]
    chosen = rng.choice(3, rng.integers(1, 4))
    columns = {f"x{index}": draws[kind].round(rng.integers(3)) for index, kind in enumerate(set(chosen))}
    order = np.argsort(-columns["x0"])
    if rng.random() < 0.5:
        labels = np.array([f"Firm {row}" for row in range(rows)], object)
        labels[order[:2]] = rng.choice(NAMESAKES, 2, replace=False)
    else:
        share = rng.choice([0.02, 0.1, 0.4])
        word = rng.choice(["Average", "All", "Total"])
        labels = rng.choice([word, "Good", "Poor"], rows, p=[share, 0.5, 0.5 - share])
    texts = {"label": labels}
    if rng.random() < 0.2:
        texts["sector"] = rng.choice(["oil", "air", "food", None], rows)
    order = order if rng.random() < 0.3 else np.arange(rows)
    cells = {name: pd.Series(values[order], dtype=object) for name, values in texts.items()}
    return pd.DataFrame(cells | {name: values[order] for name, values in columns.items()})


def test_of_2000_clean_tables_none_loses_a_row_or_is_refused():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        table = Table(clean_table(rng), "rows", Marks(), day_first=None)
        assert len(without_totals(table, Remarks())) == len(table), table.frame


@pytest.mark.parametrize("name", ["b.csv", "b.xlsx", "b.parquet"])
@pytest.mark.parametrize("total", [None, "Total", "Gesamtergebnis", "Total général", "Итого", "All firms"])
def test_a_firm_named_like_a_total_is_data_and_counts_towards_a_real_one(name, total):
    firms = PEOPLE[["age", "spend"]].assign(firm=[f"Firm {row}" for row in range(180)], rating="Good")
    firms.loc[0] = [99, 2500.0, "Total Energies", "Poor"]
    firms.loc[[7, 179], "rating"] = "Average"
    frame = firms
    if total:
        frame = with_rows(firms, {"firm": total, **firms[["age", "spend"]].sum()})
    frame.to_parquet(name) if name.endswith("parquet") else saved(frame, name)
    assert np.flatnonzero(Reader().read(firms, name).usable).tolist() == [*range(180)]


def test_a_saved_model_weights_a_firm_named_like_a_total():
    dre_bench.weights(PEOPLE, PEOPLE, method="entropy", save="model")
    firms = PEOPLE.assign(firm=[f"Firm {row}" for row in range(180)])
    firms.loc[0, ["age", "spend", "firm"]] = [99, 400.0, "All Nippon Airways"]
    assert dre_bench.apply("model", saved(firms)).table["weight"].notna().all()


def test_selected_reads_a_file_as_weights_does(caplog):
    clean = dre_bench.make_dataset("selected", table=saved(PEOPLE, "clean.csv"))
    Path("b.csv").write_text(
        with_rows(PEOPLE.assign(id=range(180)), TOTAL).to_csv(index=False) + "Source: the office\n"
    )
    assert dre_bench.make_dataset("selected:table=b.csv").revision == clean.revision
    dre_bench.make_dataset("selected", table=saved(with_rows(PEOPLE, {**TOTAL, "region": None})))
    assert "looks like a summary: row 181" in caplog.text


def test_selected_says_when_few_rows_are_distinct(caplog):
    answers = pd.DataFrame(np.random.default_rng(0).integers(6, size=(6000, 3)), columns=list("abc"))
    dre_bench.make_dataset("selected", table=saved(answers))
    assert all(text in caplog.text for text in ("Only 216 of the 6,000 rows", "at most 72 rows"))
