"""What the user is told: a verdict first, and no warning without a cause."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError
from tests.helpers import ROOT
from tests.tables import pair_of

pytestmark = pytest.mark.usefixtures("folder")
QUICK = "balanced:of=constant"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def files(rng):
    shifts = np.r_[[0.6] * 4, [0] * 16]
    for name, mean in (("new.csv", shifts), ("old.csv", 0)):
        pd.DataFrame(rng.normal(mean, 1, (1000, 20))).add_prefix("x").to_csv(name, index=False)
    return "new.csv", "old.csv"


def test_the_verdict_comes_first_and_only_the_worst_rows_follow(files):
    result = dre_bench.weights(*files, method=QUICK, outcomes="x19", out="w.csv")
    lines = str(result).splitlines()
    assert lines[0] == "Weighted old.csv to new.csv."
    assert lines[1].startswith("Balanced")
    assert lines[2] == f"Effective sample size: {result.effective_sample_size:,.0f} of 1,000 rows."
    assert ("95% interval" in lines[4], "assumes that the outcome relates to the features" in lines[5]) == (True, True)
    assert len(lines) < 25
    page = Path("w.balance.html").read_text("utf-8")
    assert re.search(r"</h1>\s*<p[^>]*>Weighted old.csv to new.csv", page)
    assert all(f"<td>x{index}</td>" in page for index in range(19))
    assert ("-0.000" in page, lines[5] in page) == (False, True)


def test_the_verdict_names_and_the_page_marks_the_columns_that_still_differ(files):
    result = dre_bench.weights(*files, method="logistic", clip=2, out="w.csv")
    over = set(result.balance.index[result.balance["after"].abs() > 0.1])
    page = Path("w.balance.html").read_text("utf-8")
    assert {"x0", "x1", "x2", "x3"} <= over == set(re.findall(r"'(x\d+)'", result.verdict))
    assert set(re.findall(r'<tr class="over"><td>(\w+)', page)) == over
    assert ("Not balanced" in result.verdict, "grey band" in page) == (True, True)


def test_a_rare_value_of_a_mostly_empty_column_is_a_share_of_all_rows(rng):
    target, source = pair_of(rng, *({"pool": np.where(np.arange(900) < 40, "fair", None)} for _ in range(2)))
    target.loc[:1, "pool"] = "good"
    assert dre_bench.weights(target, source, method=QUICK).warnings == []
    target.loc[:89, "pool"] = "good"
    assert "'good' is 10% of the numerator" in dre_bench.weights(target, source, method=QUICK).warnings[0]


@pytest.mark.parametrize(
    "shares",
    [([0.3, 0.58, 0.1, 0.02], [0.55, 0.33, 0.11, 0.01]), ([0.2, 0.5, 0.1, 0.15, 0.05], [0.35, 0.25, 0.3, 0.05, 0.05])],
)
def test_real_counts_are_not_called_codes(shares, rng):
    samples = pair_of(rng, *({"fireplaces": rng.choice(len(x), 1500, p=x)} for x in shares))
    assert "--categorical" not in str(dre_bench.weights(*samples, method=QUICK))


def test_a_code_for_no_answer_is_taken_from_its_own_column_only(rng):
    def side(rows=300):
        trust = np.where(rng.random(rows) < 0.1, 99, rng.integers(1, 8, rows))
        return {"trust level": trust, "price": np.where(rng.random(rows) < 0.25, 99, rng.integers(5, 120, rows))}

    target, source = pair_of(rng, side(), side())
    (warning,) = dre_bench.weights(target, source, method=QUICK).warnings
    assert "--missing 'trust level=99'" in warning
    emptied = (x.assign(**{"trust level": x["trust level"].replace(99, np.nan)}) for x in (target, source))
    options = {"method": QUICK, "outcomes": "price", "calibrate": True}  # so that the model keeps the whole tilt
    expected = dre_bench.weights(*emptied, **options)
    for missing in ("Trust Level=99", ["trust level=99.0"], {"trust level": 99}):
        result = dre_bench.weights(target, source, missing=missing, save="model", **options)
        pd.testing.assert_frame_equal(result.outcomes, expected.outcomes)
        np.testing.assert_allclose(dre_bench.apply("model", source).table["weight"], expected.table["weight"])
    (note,) = dre_bench.weights(target, source, method=QUICK, missing=99).notes
    for name in ("trust level", "price"):
        assert f"{(pd.concat([target, source])[name] == 99).sum()} cells of {name!r}" in note
    with pytest.raises(InputError, match="trusts=99 names no column"):
        dre_bench.weights(target, source, missing="trusts=99")


def test_compare_gives_the_effective_size_and_the_balance_of_weights(rng):
    """One row lies far out, and a column is often missing in the target alone."""
    target, source = pair_of(
        rng, *({"age": rng.normal(x, 10, 400), "pay": rng.lognormal(x / 10, 1, 400)} for x in (50, 42))
    )
    source.loc[7, "pay"], target.loc[:99, "age"] = 1e6, np.nan
    methods = ["balanced:of=gaussian", "entropy", "gaussian"]
    ranking = dre_bench.compare(target, source, methods=methods, jobs=1).ranking.set_index("method")
    assert ranking.loc["entropy", ["logistic_loss", "kl_loss", "least_squares_loss"]].abs().max() < 100
    for method in methods:
        result, row = (
            dre_bench.weights(target, source, method=method),
            ranking.loc[ranking.index.str.startswith(method[:7])],
        )
        expected = [result.effective_sample_size, result.balance["after"].abs().max()]
        assert row[["effective_size", "largest_difference"]].iloc[0].tolist() == pytest.approx(expected, rel=0.05)


def test_compare_gives_the_effective_size_of_all_rows_though_it_takes_fewer(pair):
    ranking = dre_bench.compare(*pair, methods="entropy", most_rows=50, jobs=1).ranking.set_index("method")
    assert ranking["effective_size"]["constant"] == pytest.approx(200)


@pytest.mark.parametrize(
    ("heading", "figure", "truth", "slack"),
    [
        ("Outlier scores", "np.mean(suspects < 25)", 1, 0.15),
        ("A KL divergence", "divergence", 1, 0.15),
        ("Mutual information", "information", -np.log(0.6), 0.08),
    ],
)
def test_a_recipe_in_the_docs_gives_the_truth(heading, figure, truth, slack):
    section, names = (ROOT / "docs/own-data.md").read_text("utf-8").partition(f"### {heading}\n")[2], {}
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)
    assert eval(figure, names) == pytest.approx(truth, abs=slack)
