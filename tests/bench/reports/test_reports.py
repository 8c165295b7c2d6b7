"""What the tables say, and that users' text stays text in every format."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dre_bench
from dre_bench import Curves, Trend, use
from dre_bench.bench.harness.description import RunTask
from dre_bench.bench.harness.labels import facets
from dre_bench.bench.reports.curves import _draw, percentiles
from dre_bench.bench.reports.entries import number
from dre_bench.bench.reports.named_points import Point, against_time
from dre_bench.bench.reports.output import _figures
from dre_bench.bench.reports.style import label_panels, outlier_limit, panels
from dre_bench.bench.reports.trends import _on_an_axis
from dre_bench.common.drawing import styled
from tests.helpers import tiny_suite, write_method

pytestmark = pytest.mark.usefixtures("folder")
LABEL = "=my_m 5% & <b>|$x$"
FIGURES = {"_mse", "loss", "sweep_alpha", "accuracy_against_time", "against_truth", "ratio"}


def test_marks_and_counts(no_figures):
    write_method("exact")
    write_method("flaky", fit="assert seed % 2", ratio="np.exp(x[:, 0] - 0.5) + 0.2")
    write_method("backward", ratio="np.exp(-x[:, 0])")
    write_method("near", ratio="np.exp(x[:, 0] - 0.5) + 0.1")
    trials = dre_bench.run(tiny_suite(["exact", "near", "flaky", "backward", "constant"], trials=10), jobs=1, out="a")
    failed = (trials["status"] == "error").sum()
    first_table = Path("a/table.md").read_text().split("##")[1]
    cells = dict(re.findall(r"^\| (\w+) +\| (.+?) +\|$", first_table, re.MULTILINE))
    assert [name for name, text in cells.items() if "**" in text] == ["exact"]
    assert [name for name, text in cells.items() if "†" in text and name != "flaky"] == ["backward"]
    assert cells["near"].startswith("0.0100 (")
    assert f"[{failed} error]" in cells["flaky"].replace("\\", "")
    table = pd.read_csv("a/table.csv").set_index("method")
    expected = trials.groupby("method", sort=False)["value"].agg(["mean", "std"])
    np.testing.assert_allclose(table[["mean", "sd"]], expected, atol=1e-12)
    assert table.loc["flaky", "rank"] > table.loc["exact", "rank"]


def test_every_file_is_written_and_labels_stay_text():
    write_method("raises", fit="raise ValueError('<script>')")
    methods = [use("alpha_div", label=LABEL, epochs=3, hidden=(4,), history=True), "raises"]
    figures = [Trend("../mse", ("mse",)), Curves("loss", ("loss",))]
    dre_bench.run(tiny_suite(methods, name="../up", across="dim", figures=figures), sweep={"alpha": [0.2, 0.5]}, jobs=1)
    out = Path("results/_up")
    assert {path.stem for path in out.glob("*.png")} == {path.stem for path in out.glob("*.pdf")} == FIGURES
    page = (out / "report.html").read_text()
    assert "5% &amp; &lt;b&gt;" in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'<b>|<script|(src|href)="(?!data:|#)', page)
    assert r"=my\_m 5\% \& \textless{}b\textgreater{}\textbar{}\$x\$" in (out / "table.tex").read_text()
    assert r"=my_m 5% \& \<b\>\|\$x\$" in (out / "table.md").read_text()
    assert pd.read_csv(out / "trials.csv")["method"][0] == f"'{LABEL}:alpha=0.2"


def test_figures_take_chosen_rows_and_names_and_agree_with_the_tables(monkeypatch):
    drawn = {}

    def keep(*arguments):
        drawn.update(_figures(*arguments))
        return {}

    monkeypatch.setattr("dre_bench.bench.reports.output._figures", keep)
    write_method("exact")
    write_method("near", ratio="np.exp(x[:, 0] - 0.5) + 0.1")
    datasets = [use("gaussian_shift", dim=dim, rows=20, test_rows=20) for dim in (1, 2, 3)]
    suite = tiny_suite(["near", "exact", "entropy", "constant"], datasets=datasets, figures=[Curves("loss", ("loss",))])
    dre_bench.run(suite, jobs=1, out="a")
    dre_bench.report("a", rows="exact=Ours,entropy,constant")
    assert drawn["loss"] is None
    axes, ranks = (
        drawn["critical_difference"][0].axes[0],
        pd.read_csv("a/chosen/table.csv").groupby("title")["rank"].mean(),
    )
    shown = dict(zip((tick.get_text() for tick in axes.get_yticklabels()), axes.lines[0].get_xdata(), strict=True))
    assert shown == pytest.approx(ranks.to_dict())
    first = drawn["against_truth"][0].axes[0]
    assert first.get_title() == "Ours, dim=1"
    np.testing.assert_allclose(*first.lines[1].get_data(), atol=1e-12)
    names = {text.get_text() for text in drawn["accuracy_against_time"][0].axes[0].texts}
    assert names == {"Ours", "entropy", "constant"}
    one, two = drawn["ratio"][0].subfigs
    assert [text.get_text() for text in one.axes[0].get_legend().texts] == ["true ratio", "Ours", "entropy"]
    for line in one.axes[0].lines[:2]:
        np.testing.assert_allclose(line.get_ydata(), line.get_xdata() - 0.5, atol=1e-12)
    dots = two.axes[1].collections[0]
    np.testing.assert_allclose(dots.get_array(), dots.get_offsets()[:, 0] - 0.5, atol=1e-12)


def test_the_truth_is_neither_bold_nor_ranked_and_prediction_is_timed(no_figures):
    write_method("slow", ratio="time.sleep(0.05) or np.exp(x[:, 0] - 0.5) + 0.1")
    dre_bench.run(tiny_suite(["truth", "slow", "constant"], trials=5), jobs=1, out="a")
    table = pd.read_csv("a/table.csv").set_index("method")
    assert table["best"].to_dict() == {"truth": False, "slow": True, "constant": False}
    assert table["rank"].dropna().to_dict() == {"slow": 1, "constant": 2}
    assert table.loc["slow", "gap_high"] == 0
    assert (pd.read_csv("a/fits.csv").query("method == 'slow'")["predict_seconds"] >= 0.05).all()
    assert "Seconds to predict" in Path("a/report.html").read_text()


@pytest.mark.parametrize("inches", [(5.5, 4.5), (3.3, 6.2)])
def test_names_in_a_crowd_neither_overlap_nor_leave_the_axes(inches):
    rng = np.random.default_rng(0)
    points = [Point(f"method_{x}", rng.lognormal(0, 1.5), rng.normal(0.6, 0.1 + 0.3 * (x < 9))) for x in range(36)]
    with styled():
        (axes,) = against_time(points, "score", inches).axes
    boxes = [text.get_window_extent() for text in axes.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 36
    assert all(axes.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_sweep_from_0_over_decades_is_evenly_spaced():
    assert (_on_an_axis([0, 100, 1, 10]), _on_an_axis([0, 0.5, 2])) == ([0, 3, 1, 2], [0, 0.5, 2])


def test_a_history_that_overflows_stays_in_the_bands():
    bands = percentiles([np.array([1, -np.inf, np.nan]), np.array([1.0, 2]), np.array([1.0, 3, 4])])
    assert bands[2].tolist() == [1, 2, 2]
    assert -1e38 < bands[0, 2] < -1e37


def test_a_history_that_is_nan_throughout_has_a_labelled_axis():
    axes = Figure().subplots()
    _draw(axes, percentiles([np.full(3, np.nan)]), "black")
    bottom, top = axes.get_ylim()
    assert sum(bottom <= tick <= top for tick in axes.get_yticks()) >= 2


def test_one_outlier_does_not_set_the_scale():
    usual = [0.2, 0.3, 0.5, 0.9, 1.1, 1.5, 1.7]
    assert outlier_limit(usual) == np.inf
    assert 1.7 < outlier_limit([*usual, 104]) == outlier_limit([*usual, np.inf]) < 3


@pytest.mark.parametrize("count", [1, 2, 6])
@pytest.mark.parametrize("heading", ["source=dvd target=kitchen", "standard_alpha_div:link=identity\n10 trials"])
def test_a_panels_heading_is_neither_cut_off_nor_written_over(count, heading):
    with styled():
        figure, all_axes = panels(count, 3)
        label_panels(all_axes, [heading] * count, "dim", ["Target AUC, logistic regression"] * count)
        figure.draw_without_rendering()
    boxes = [axes.title.get_window_extent() for axes in all_axes]
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert [bool(axes.get_ylabel()) for axes in all_axes] == [index % 3 == 0 for index in range(count)]


def test_headings_name_only_what_sets_a_group_apart():
    datasets = [("a", {"dim": 1, "rows": 5}), ("a", {"dim": 2, "rows": 5}), ("b", {"dim": 1, "rate": 2})]
    tasks = [RunTask(id="", name=name, label="", params=params, keyed=[]) for name, params in datasets]
    assert facets(tasks, "dim") == {"a": {0: "dim=1", 1: "dim=2"}, "b": {2: "dim=1"}}


def test_a_number_has_three_significant_digits():
    values = [0.00105, 0.00145, 0.0995, 4.114, 9.9996, -103.6, 999.7, 6047.2, 2.5e5, 1e-4, -0.0, np.inf, np.nan]
    expected = "0.00105 0.00145 0.0995 4.11 10.0 -104 1.00e3 6.05e3 2.50e5 1.00e-4 0 inf n/a"
    assert list(map(number, values)) == expected.split()
