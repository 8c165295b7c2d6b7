"""A target that is known only by its margins is matched by exact raking."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

import dre_bench
from dre_bench import InputError

pytestmark = pytest.mark.usefixtures("folder")
MARGINS = {"sex": {"f": 510, "m": 490}, "age": {25: 400, 45: 350, 65: 250}, "degree": {"no": 700, "yes": 300}}
RNG = np.random.default_rng(0)
SOURCE = pd.DataFrame({name: RNG.choice(list(counts), 300) for name, counts in MARGINS.items()})


def stacked(margins):
    rows = [{name: value, "people": count} for name, counts in margins.items() for value, count in counts.items()]
    return pd.DataFrame(rows)[[*margins, "people"]]


def rake(target, source=SOURCE, **options):
    return dre_bench.weights(target, source, numerator_count="people", **options)


def plain_raking(margins, source, weights=1.0):
    weights = weights * np.ones(len(source))
    codes = {name: pd.Index(counts).get_indexer(source[name]) for name, counts in margins.items()}
    for _ in range(1000):
        for name, counts in margins.items():
            wanted = np.array(list(counts.values())) * weights.sum() / sum(counts.values())
            weights = weights * (wanted / np.bincount(codes[name], weights))[codes[name]]
    return weights


@pytest.fixture(scope="module")
def expected():
    return plain_raking(MARGINS, SOURCE)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=12)
@given(seed=st.integers(0, 10_000), sizes=st.lists(st.integers(2, 6), min_size=2, max_size=4), weighted=st.booleans())
def test_the_weights_are_those_of_a_plain_raking_loop(seed, sizes, weighted):
    rng = np.random.default_rng(seed)
    columns = {f"c{index}": rng.integers(size, size=200) for index, size in enumerate(sizes)}
    source = pd.DataFrame(columns).assign(c1=lambda x: np.where(rng.random(200) < 0.3, x["c0"], x["c1"]))
    source["c0"] = [f"rare {row}" if row < 2 else f"v{value}" for row, value in enumerate(source["c0"])]
    # Some weighting of the source has these margins, so they are consistent.
    masses = pd.Series(rng.lognormal(5, 1, 200))
    margins = {name: (rng.uniform(1, 1.015) * masses.groupby(source[name]).sum()).to_dict() for name in source}
    stacked(margins).sample(frac=1, random_state=seed).to_csv("margins.csv", index=False)
    base = rng.uniform(1, 3, 200) if weighted else 1.0
    result = rake("margins.csv", source.assign(w=base), denominator_weight="w")
    np.testing.assert_allclose(result.table["weight"], plain_raking(margins, source, base), rtol=1e-6)


@pytest.mark.parametrize(
    "form", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"na_rep": "NA", "quoting": 2}, {"index": True}]
)
@pytest.mark.parametrize("whole", [1, 100, 1000, 10**8])
def test_margins_are_read_as_people_save_them(form, whole, expected):
    stacked(MARGINS).eval(f"people = people * {whole} / 1000").to_csv("m.csv", **{"index": False} | form)
    SOURCE.to_csv("s.csv", index=False)
    np.testing.assert_allclose(rake("m.csv", "s.csv").table["weight"], expected)


@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"method": "entropy"}, {"method": "balanced"}])
def test_every_margin_is_matched_and_the_model_keeps_the_weights(options, expected):
    stacked(MARGINS).to_excel("m.xlsx", index=False)
    result = rake("m.xlsx", SOURCE.assign(income=np.arange(300) ** 0.5), out="w.csv", save="model", **options)
    np.testing.assert_allclose(result.shares.loc["age", "after"], [0.4, 0.35, 0.25])
    assert (result.verdict.startswith("Weighted the denominator to the margins in m.xlsx"), result.warnings) == (
        True,
        [],
    )
    for table in (result.table, dre_bench.apply("model", SOURCE).table):
        np.testing.assert_allclose(table["weight"], expected)


def test_a_total_under_each_margin_is_set_aside(expected):
    totalled = stacked({name: counts | {"Total": 1000} for name, counts in MARGINS.items()})
    totalled.to_csv("m.csv", index=False)
    np.testing.assert_allclose(rake("m.csv").table["weight"], expected)
    with pytest.raises(InputError, match="row 8 of the numerator"):
        rake(pd.concat([stacked(MARGINS), pd.DataFrame({"people": [1000]})]))


def test_a_margin_may_cross_two_columns():
    cells = pd.MultiIndex.from_product([["f", "m"], [25, 45, 65]], names=["sex", "age"]).to_frame(index=False)
    counts = [100, 200, 210, 300, 150, 40]
    result = rake(pd.concat([cells.assign(people=counts), stacked({"degree": MARGINS["degree"]})]))
    source = SOURCE.assign(cell=SOURCE["sex"] + SOURCE["age"].astype(str))
    margins = {"cell": dict(zip(sorted(set(source["cell"])), counts, strict=True)), "degree": MARGINS["degree"]}
    np.testing.assert_allclose(result.table["weight"], plain_raking(margins, source))


def test_a_margin_is_matched_among_the_rows_that_answered_and_a_count_may_be_0():
    source = SOURCE.assign(sex=SOURCE["sex"].mask(SOURCE.index % 7 == 0))
    weights = rake(stacked(MARGINS | {"age": {25: 600, 45: 400, 65: 0}}), source, out="w.csv").table["weight"]
    shares = [weights.groupby(source[name]).sum() for name in ("sex", "age")]
    np.testing.assert_allclose(np.concatenate([x / x.sum() for x in shares]), [0.51, 0.49, 0.6, 0.4, 0])


def test_a_cap_holds_with_the_margins_matched(expected):
    result = rake(stacked(MARGINS), clip=0.9 * expected.max(), calibrate=True)
    assert result.table["weight"].max() == pytest.approx(0.9 * expected.max())
    assert result.balance["after"].abs().max() < 1e-7


@pytest.mark.parametrize(
    ("change", "source", "message"),
    [
        ({"degree": {"no": 700, "yes": 330}}, SOURCE, "over 2%: .*1,030 for 'degree'"),
        ({"age": {25: 400, 45: 350, 65: 150, 85: 100}}, SOURCE, "margin of 'age'.*'85'"),
        ({"age": {25: 600, 45: 400}}, SOURCE, "'65', which has no count in the margin of 'age'"),
        (
            {},
            SOURCE.assign(degree=SOURCE["sex"].map({"f": "yes", "m": "no"})),
            "margins of '(sex|degree)' and '(sex|degree)':",
        ),
        ({"town": {"a": 500, "b": 500}}, SOURCE, "town"),
    ],
)
def test_inconsistent_margins_are_refused_by_name(change, source, message):
    with pytest.raises(InputError, match=message):
        rake(stacked(MARGINS | change), source)


def test_a_margin_can_be_left_out():
    margins = {name: MARGINS[name] for name in ("sex", "age")}
    np.testing.assert_allclose(rake(stacked(MARGINS), exclude="degree").table["weight"], plain_raking(margins, SOURCE))


def test_what_needs_whole_rows_is_refused():
    for command in (dre_bench.weights, dre_bench.drift):
        with pytest.raises(InputError, match="needs whole rows"):
            command(stacked(MARGINS), SOURCE, numerator_count="people", method="boosting")


def two_way_margins(seed, step, total=30e6):
    """Return a source, and three overlapping margins of one population with their counts rounded to ``step``."""
    rng = np.random.default_rng(seed)
    levels = {"sex": ["f", "m"], "age": [25, 45, 65, 85], "region": list("abcde")}
    cells = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
    population = cells.assign(people=total * rng.dirichlet(np.full(len(cells), 5)))
    pairs = (["sex", "age"], ["sex", "region"], ["age", "region"])
    margins = [population.groupby(keys, as_index=False)["people"].sum() for keys in pairs]
    rounded = [margin.assign(people=(margin["people"] / step).round() * step) for margin in margins]
    return cells.sample(600, replace=True, random_state=seed, ignore_index=True), rounded


@pytest.mark.parametrize(
    ("step", "total", "options"),
    [(1000, 30e6, {}), (1, 30e6, {}), (5, 4000, {}), (0.1, 100, {}), (1000, 30e6, {"clip": 4, "calibrate": True})],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_margins_that_overlap_are_matched_to_within_their_rounding(seed, step, total, options):
    source, margins = two_way_margins(seed, step, total)
    result = rake(pd.concat(margins), source, **options)
    weights = result.table["weight"]
    for margin in margins:
        shares = weights.groupby([source[key] for key in margin.columns[:2]]).sum() / weights.sum()
        np.testing.assert_allclose(shares, margin["people"] / margin["people"].sum(), atol=step / total, rtol=0)
    assert result.model.ratio(source.assign(region=None)).max() < weights.max()


def test_margins_that_differ_by_more_than_their_rounding_are_refused():
    source, margins = two_way_margins(0, step=1000)
    margins[0].loc[[0, 4], "people"] += [60_000, -60_000]  # women become men
    with pytest.raises(InputError, match=r"margins of .*'sex'.* and .*'sex'.*: they contradict"):
        rake(pd.concat(margins), source)


def in_long_form(margins, names=("variable", "level")):
    rows = [(name, value, count) for name, counts in margins.items() for value, count in counts.items()]
    return pd.DataFrame(rows, columns=[*names, "people"])


@pytest.mark.parametrize("names", [("variable", "level"), ("Merkmal", "Wert"), ("level", "age")])
def test_margins_may_be_a_variable_a_level_and_a_count(names, expected):
    table = in_long_form({name.title(): counts | {"Total": 1000} for name, counts in MARGINS.items()}, names)
    shuffled = in_long_form(MARGINS, names).sample(frac=1, random_state=0).iloc[:, ::-1]
    shuffled.assign(percent=shuffled["people"] / 10).to_csv("m.csv", index=False)
    for target in (table, "m.csv"):
        np.testing.assert_allclose(rake(target).table["weight"], expected)


def test_levels_in_long_form_keep_their_leading_zeros():
    margins = {"zip": {"01": 300, "02": 700}, "age": MARGINS["age"], "town": {"1": 1000}}
    source = SOURCE.assign(zip=SOURCE["sex"].map({"f": "01", "m": "02"}))
    in_long_form(margins).to_csv("m.csv", index=False)
    del margins["town"]
    np.testing.assert_allclose(rake("m.csv", source, exclude="town").table["weight"], plain_raking(margins, source))


def test_faults_in_long_form_are_named():
    table = in_long_form(MARGINS)
    faults = {
        "row 2 .* names no variable": table.assign(variable=table["variable"].mask(table["variable"].duplicated())),
        "'town'": in_long_form(MARGINS | {"town": {"a": 500, "b": 500}}),
        "also has 'sex'": in_long_form({"age": MARGINS["age"]}).assign(sex="f"),
    }
    for message, target in faults.items():
        with pytest.raises(InputError, match=message):
            rake(target)
