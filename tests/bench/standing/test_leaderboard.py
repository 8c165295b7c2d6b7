"""The core suite, the standing on it, and its page."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import dre_bench
from dre_bench import InputError, use
from dre_bench.bench.harness.shipped import read_shipped
from dre_bench.bench.standing.grid import Grid
from dre_bench.bench.standing.scores import Scorer, separate_groups
from dre_bench.methods.entropy import Entropy
from dre_bench.suites import core
from tests.helpers import METHODS, stored_fits

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
KINDS = ["a", "a", "a", "b", "b"]
MARKUP = '<img src=x onerror="alert(1)"><b>&'


class Copy(Entropy):
    pass


def test_core_has_other_suites_tasks_and_the_truth_clearly_leads_on_each():
    assert 30 <= len(core.TASKS) <= 40
    for _, source, spec in core.TASKS:
        assert (spec.target, spec.params) in [(x.target, x.params) for x in dre_bench.load_suite(source).datasets]
    rows = Grid([]).rows
    assert (rows["constant"].values > 2 * rows["truth"].values).all()


def test_every_built_in_is_ranked_and_timed_on_one_machine():
    assert len(Grid([]).processors) == 1
    standing = dre_bench.leaderboard()
    assert sorted(standing.index) == sorted(METHODS)
    assert standing[["score", "seconds"]].notna().all(axis=None)


@given(seed=st.integers(0, 1000))
def test_a_score_is_the_plain_mean_of_kinds_of_clipped_shares(seed):
    rng = np.random.default_rng(seed)
    truth, constant, errors = rng.random((5, 4)), 2 + rng.random((5, 4)), rng.lognormal(0, 2, (5, 4))
    errors[0, 0], errors[1, 1] = np.nan, np.inf
    score = Scorer(constant, truth, KINDS)(errors)
    errors[0, 0] = constant[0, 0]
    shares = ((constant.mean(1) - errors.mean(1)) / (constant.mean(1) - truth.mean(1))).clip(-1, 1)
    kinds = [shares[:3].mean(), shares[3:].mean()]
    assert score.kinds[:, 0] == pytest.approx([*kinds, np.mean(kinds)])
    assert score.tasks[1] < -1


def test_the_interval_is_as_wide_as_the_score_varies_over_tasks():
    rng, kinds = np.random.default_rng(0), ["a"] * 20 + ["b"] * 20
    shares = rng.uniform(0, 1, 40)
    _, low, high = Scorer(np.ones((40, 5)), np.zeros((40, 5)), kinds)(np.tile(1 - shares[:, None], 5)).kinds[-1]
    error = np.sqrt(sum(x.var(ddof=1) / 20 for x in np.split(shares, 2))) / 2
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.1)
    assert separate_groups([0, 0.5, 1.1, 0.2], [1, 0.6, 2, 0.3]) == 3


@pytest.fixture
def small_core(monkeypatch):
    """Two quick tasks of different kinds, with their shipped scores."""
    tasks = [task for task in core.TASKS if task[2].label in ("shift", "peaked")]
    part = read_shipped("core")
    part["trials"] = {key: x for key, x in part["trials"].items() if part["cells"][key][1] in ("shift", "peaked")}
    monkeypatch.setattr("dre_bench.bench.standing.grid.read_shipped", lambda name: part)
    monkeypatch.setattr(core, "TASKS", tasks)
    monkeypatch.setattr(core, "SUITE", replace(core.SUITE, datasets=[spec for _, _, spec in tasks]))
    return {"methods": ["gaussian", "constant"], "reference": True, "jobs": 1}


def test_a_copy_scores_as_its_method_does_and_a_part_of_a_run_is_unranked(small_core, capsys):
    options = {"add_methods": [use(Copy, label="copy")], "out": "mine", **small_core}
    left = dre_bench.run("core", **options, dry_run=True).groupby("method")[["stored", "shipped", "left"]].sum()
    assert (left.to_numpy().tolist(), Path("mine").exists()) == ([[0, 10, 0], [0, 0, 10], [0, 10, 0]], False)
    dre_bench.run("core", **options, trials=2)
    assert dre_bench.run("core", **options, dry_run=True)["left"].sum() == 6
    assert dre_bench.leaderboard("mine").loc["copy", ["score", "not_run"]].fillna(-9).tolist() == [-9, 6]
    dre_bench.run("core", **options)
    standing = dre_bench.leaderboard(["mine"], verbose=True)
    assert len(stored_fits("mine")) == 10
    assert standing["score"].is_monotonic_decreasing
    same = standing.drop(columns="seconds")
    assert same.loc["copy"].tolist() == pytest.approx(same.loc["entropy"].tolist(), abs=1e-6)
    assert same.drop("copy").equals(dre_bench.leaderboard().drop(columns="seconds"))
    assert (standing.loc["constant", "score"], "> copy" in capsys.readouterr().out) == (0, True)


def test_another_suite_or_seed_is_refused_and_a_namesake_stays_apart(small_core):
    dre_bench.run("core", methods=["constant"], seed=1, trials=1, jobs=1, out="other")
    with pytest.raises(InputError, match="seed 0"):
        dre_bench.leaderboard("other")
    dre_bench.run("core", methods=[use(Copy, label="gaussian")], jobs=1, out="mine")
    assert {"gaussian", "gaussian (mine)"} <= set(dre_bench.leaderboard("mine").index)


def test_a_shipped_row_needs_none_of_its_libraries(small_core, monkeypatch):
    monkeypatch.setattr("dre_bench.methods.gaussian.Gaussian.requires", ("absent_library",), raising=False)
    assert set(dre_bench.run("core", **small_core)["status"]) == {"ok"}
    with pytest.raises(InputError, match="gaussian needs absent_library"):
        dre_bench.run("core", **small_core, trials=6)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_works_offline_wide_and_narrow_and_markup_stays_text(small_core):
    from playwright.sync_api import sync_playwright

    dre_bench.run("core", add_methods=[use(Copy, label=MARKUP)], out="mine", **small_core)
    standing = dre_bench.leaderboard("mine", out="page.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, surprises = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", surprises.append)
        page.on("dialog", lambda dialog: surprises.append(dialog) or dialog.dismiss())
        page.on("request", lambda request: request.url.startswith("file:") or surprises.append(request.url))
        page.goto(Path("page.html").resolve().as_uri())

        def order():
            return page.locator("#standing td:first-child").all_text_contents()

        assert order() == standing.index.tolist()
        assert page.locator("#standing .own td").first.text_content() == MARKUP
        assert any(text.startswith(MARKUP[:21]) for text in page.locator("#order .ytick").all_text_contents())
        page.locator("#order .point").nth(order().index(MARKUP)).hover(force=True)
        assert page.locator("#order .hovertext").text_content().startswith(MARKUP)
        page.locator("#standing").get_by_text("seconds").click()
        assert order()[0] == standing["seconds"].idxmax()
        page.select_option("#kind", label="far apart")
        assert standing.loc[order(), "far apart"].is_monotonic_decreasing
        assert page.locator("details:visible summary").all_text_contents() == ["peaked · far apart"]
        assert "Rhodes et al. (2020)" in page.locator("details:visible").text_content()
        page.set_viewport_size({"width": 360, "height": 700})
        page.wait_for_function("document.documentElement.scrollWidth <= 360")
        assert (surprises, page.locator("img, b").count()) == ([], 0)
        browser.close()
