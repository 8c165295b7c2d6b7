"""The two commands for users' own samples: weights and compare."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError
from tests.helpers import write_method
from tests.tables import people

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def files(folder, pair):
    for name, side in zip("ab", pair, strict=True):
        pd.DataFrame(side, columns=["x", "y"]).assign(id=[f"={n}" for n in range(200)]).to_csv(
            f"{name}.csv", index=False
        )
    return "a.csv", "b.csv"


def test_weights_follow_the_denominators_rows_and_improve_balance(files, pair):
    result = dre_bench.weights(*files, method="logistic", out="w.csv")
    written = pd.read_csv("w.csv")
    weights = written["weight"]
    assert (list(written), written["id"][7]) == (["row", "id", "weight"], "'=7")
    assert np.corrcoef(np.log(weights), pair.denominator[:, 0])[0, 1] > 0.9
    assert abs(result.balance.loc["x", "after"]) < 0.3 * result.balance.loc["x", "before"]
    assert result.effective_sample_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert result.warnings == []
    assert Path("w.balance.png").read_bytes().startswith(b"\x89PNG")


def test_weights_that_mend_nothing_are_called_out(files):
    assert "barely reduce the difference in column 'x'" in str(dre_bench.weights(*files, method="constant"))


def test_no_row_is_scored_by_a_model_that_trained_on_it(files):
    write_method("memory", fit="self.seen = denominator", ratio="1.0 + np.isin(x, self.seen)[:, 0]")
    assert set(dre_bench.weights(*files, method="memory").table["weight"]) == {1}


def test_dropped_rows_keep_their_place(pair):
    write_method("exact")
    pair.denominator[4, 1] = np.nan
    expected = np.exp(pair.denominator[:, 0] - 0.5 + 0 * pair.denominator[:, 1])
    dre_bench.weights(*pair, method="exact", drop_missing=True, out="w.parquet")
    np.testing.assert_allclose(pd.read_parquet("w.parquet")["weight"], expected)


def test_an_input_is_never_overwritten_and_a_failure_writes_nothing(files):
    before = Path("b.csv").read_bytes()
    Path("link.csv").symlink_to("b.csv")
    for out in ("./b.csv", "link.csv"):
        with pytest.raises(InputError, match="will not be overwritten"):
            dre_bench.weights(*files, out=out)
    with pytest.raises(InputError, match="Every candidate bandwidth fails"):
        dre_bench.weights(*files, method="ulsif:sigma=1e-9", out="w.csv")
    assert Path("b.csv").read_bytes() == before
    assert not list(Path().glob("w*"))


def test_compare_ranks_by_held_out_loss_and_shows_failures():
    samples = np.random.default_rng(0).normal([[[1]], [[0]]], size=(2, 200, 1))
    write_method("exact")
    write_method("backward", ratio="np.exp(-x[:, 0])")
    write_method("raises", fit="1 / 0")
    comparison = dre_bench.compare(*samples, methods=["raises", "backward", "exact"], jobs=1, out="out")
    ranking = pd.read_csv("out/ranking.csv")
    assert ranking["method"].tolist() == ["exact", "constant", "backward", "raises"]
    assert ranking["beats_constant"].tolist() == [True, False, False, False]
    assert ranking["logistic_loss"][1] == pytest.approx(np.log(2))
    ratios = np.exp(samples[1, :, 0])
    assert ranking["effective_size"][:2].tolist() == pytest.approx([ratios.sum() ** 2 / (ratios**2).sum(), 200])
    assert ranking["largest_difference"][0] < 0.3 < 0.8 < ranking["largest_difference"][1]
    assert "5 of 5 folds failed: ZeroDivisionError" in str(comparison)


def test_compare_says_when_nothing_beats_constant():
    """The people are the same in both samples, once their rows stay together and their weights count."""
    target, source = people(np.random.default_rng(0), columns=20)
    options = {"group": "person_id", "numerator_weight": "w"}
    target = pd.concat([target.assign(w=1), (target + 1).assign(w=1e-9, person_id=target["person_id"])])
    comparison = dre_bench.compare(target, source, methods="gaussian", jobs=1, **options)
    assert "No method beats constant" in str(comparison)
    assert comparison.ranking["status"].tolist() == ["ok", "ok"]
    assert comparison.ranking["effective_size"].min() > 100  # an unweighted fit would leave a handful


def test_an_output_that_cannot_be_written_is_found_before_any_fit(files):
    write_method("raises", fit="1 / 0")
    Path("taken.csv").mkdir()
    for options in ({"out": "a.csv/w.csv"}, {"out": "taken.csv"}, {"save": "a.csv/model"}):
        with pytest.raises(InputError, match="Cannot write"):
            dre_bench.weights(*files, method="raises", **options)


def test_the_cost_of_a_cap_is_shown(files):
    result = dre_bench.weights(*files, method="entropy", clip=1)
    assert f"mean difference from 0.00 to {result.balance['after'].abs().max():.2f}." in str(result)


def test_the_page_stands_alone_and_keeps_users_text_as_text(pair):
    frames = [pd.DataFrame({"<i>x": side[:, 0], "kind": np.where(side[:, 1] > 0, "<b>", "b")}) for side in pair]
    dre_bench.weights(*frames, method="entropy", out="w.csv")
    page = Path("w.balance.html").read_text("utf-8")
    assert all(text in page for text in ("&lt;i&gt;x", "&lt;b&gt;", "<polyline", "Kolmogorov-Smirnov"))
    assert not any(text in page for text in ("<i>", "<b>", "http", "<script"))


@pytest.mark.parametrize("name", ["weights", "apply", "drift", "compare", "DensityRatio"])
def test_help_describes_every_parameter(name):
    exported = getattr(dre_bench, name)
    described = ", ".join(re.findall(r"^([\w, ]+) : ", inspect.getdoc(exported), re.MULTILINE)).split(", ")
    assert set(inspect.signature(exported).parameters) <= set(described)
