"""The standing's page, in a browser."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import Metric, use
from dre_bench.bench.reports.named_points import Point, against_time
from dre_bench.bench.standing import page_data
from dre_bench.methods.entropy import Entropy
from dre_bench.metrics.truth import MSE
from tests.bench import browser
from tests.bench.browser import LONG_NAME, MARKUP, PHONE, WIDE, boxes, number, opened, table
from tests.helpers import tiny_suite

pytestmark = browser.needs_chromium
RECORD = "wins, unclear, losses"


class Copy(Entropy):
    pass


@dataclass
class Flat:
    """It weights nothing, and may fail on the task ``peaked``, which alone has one column."""

    fails: bool = False

    def fit(self, numerator, denominator, *, seed):
        if self.fails and numerator.shape[1] == 1:
            raise RuntimeError("No.")
        return self

    def ratio(self, x):
        return np.ones(len(x))


def closeness(outcome):
    return -MSE.score(outcome)


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as launched:
        yield launched


def methods(page, selector="#standing"):
    return [row["method"] for row in table(page, selector)]


def summary_of(page, name):
    (text,) = [text for text in page.locator(".summary").all_inner_texts() if text.startswith(f"{name} ")]
    return text


def verdict_of(low, high):
    if low > 0:
        return "beats"
    return "loses to" if high < 0 else "shows no clear difference from"


def assert_agreement(page, scores):
    """Check that the table, its bars and the chart's points and names all show these scores."""
    rows = table(page)
    assert {row["method"]: number(row["score"]) for row in rows} == pytest.approx(scores.to_dict(), abs=0.0051)
    drawn = [number(row.get("gain", row["score"])) for row in rows]
    assert np.corrcoef(drawn, [box["x"] for box in boxes(page, "#standing .point")])[0, 1] > 0.999
    timed = {row["method"] for row in rows if row["seconds"] != "n/a"} - {"constant"}
    names = [box for box in boxes(page, "#cost text") if box["name"] in scores]
    assert {box["name"] for box in names} == timed
    for one, other in combinations(names, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert across <= 0 or down < 0.2 * one["height"], (one, other)  # a box has some leading
    heights = sorted(box["y"] for box in boxes(page, "#cost g[clip-path] use"))
    assert np.corrcoef(heights, sorted(scores[list(timed)], reverse=True))[0, 1] < -0.9999


def assert_focus_moves_nothing(page):
    for box in page.locator("select").all():
        page.evaluate("scrollTo(0, 600)")
        box.evaluate("box => box.focus()")
        assert page.evaluate("scrollY") == 600


def assert_focused_headings_are_uncovered(page):
    """Walk back through the headings, from a place where they are under the sticky boxes."""
    buttons = page.locator("#standing button")
    page.keyboard.press("Tab")
    buttons.last.focus()
    page.locator("#standing").evaluate("table => table.scrollIntoView()")
    for _ in range(buttons.count() - 2):
        page.keyboard.press("Shift+Tab")
        focused, names, choices = (boxes(page, selector)[0] for selector in (":focus", "th.method", ".choices"))
        assert focused["left"] >= names["right"], focused
        assert focused["top"] >= choices["bottom"], focused


def smallest_chart_text(page):
    """Return its size in pixels."""
    return page.locator("#cost text").evaluate_all(
        """texts => {
            const zoom = texts[0].ownerSVGElement.getScreenCTM().a;
            return zoom * Math.min(...texts.map(text => parseFloat(getComputedStyle(text).fontSize)));
        }"""
    )


def test_the_table_and_the_charts_agree_through_filters_sorts_rivals_and_back(small_core, chromium):
    from playwright.sync_api import expect

    dre_bench.run("core", methods=[use(Copy, label=MARKUP)], jobs=1, out="mine")
    dre_bench.leaderboard("mine", out="page.html")
    standing = dre_bench.leaderboard("mine", versus="gan").dropna(subset="score")
    Path("other.html").write_text("<p>Elsewhere</p>")
    with opened(chromium, "page.html") as page:
        assert page.locator(".summary").text_content().startswith(f"{MARKUP} ranks")
        assert methods(page) == standing.sort_values("composite", kind="stable").index.tolist()
        assert_agreement(page, standing["score"])
        assert page.locator("#fewer-rivals").count() == 0

        page.locator("#standing").get_by_role("button", name="method").click()
        by_name = methods(page)
        assert by_name[1] == "alpha_div"
        page.select_option("#kind", "far apart")
        assert methods(page) == by_name
        assert_agreement(page, standing["far apart"])
        assert "contrastive" not in page.locator("#cost").text_content()
        page.locator("details:visible summary").click()
        about = page.locator("details:visible").inner_text()
        assert all(words in about for words in ("Rhodes et al.", "true ratio has 0", "Lower is better"))

        page.select_option("#rival", "gan")
        gains = standing["far apart"] - standing.loc["gan", "far apart"]
        assert {x["method"]: number(x["gain"]) for x in table(page)} == pytest.approx(gains.to_dict(), abs=0.00051)
        expect(page.locator("details:visible thead")).to_contain_text("against the rival")
        verdicts = {row["against the rival"] for row in table(page, "details:visible table")}
        assert verdicts == {"wins", "no clear difference", "loses"}
        page.goto(Path("other.html").resolve().as_uri())
        page.go_back()
        assert (page.input_value("#kind"), page.input_value("#rival")) == ("far apart", "gan")
        assert_agreement(page, standing["far apart"])

        page.select_option("#kind", "all")
        records = standing[["wins", "ties", "losses"]].astype(int).astype(str).agg("/".join, axis=1)
        assert {row["method"]: row[RECORD] for row in table(page)} == records.to_dict()
        page.go_back()
        expect(page.locator("#kind")).to_have_value("far apart")
        page.set_viewport_size(PHONE)
        page.wait_for_function("document.querySelector('#cost svg').viewBox.baseVal.width < 300")
        assert browser.assert_only_boxes_scroll_sideways(page)
        assert_agreement(page, standing["far apart"])


def test_the_page_narrows_to_a_family_and_to_an_aspect(folder, chromium):
    standing = dre_bench.leaderboard(rows="gan,kliep,kmm,gaussian,auto", out="page.html")
    with opened(chromium, "page.html") as page:
        for title, column in {"ratio": "ratio", "mean rank": "mean_rank", "to predict": "predict_seconds"}.items():
            shown = {row["method"]: number(row[title]) for row in table(page)}
            assert shown == pytest.approx(standing[column].to_dict(), rel=0.05, abs=0.005)
        page.select_option("#kind", "uses")
        assert_agreement(page, standing["uses"])
        assert page.locator("details:visible").count() == 13
        page.select_option("#family", "kernel")
        page.locator("details:visible summary").first.click()
        page.wait_for_selector("details[open] tbody")
        assert set(methods(page)) == set(methods(page, "details[open] table")) == {"kliep", "kmm"}
        page.go_back()
        page.wait_for_function("document.querySelector('#family').value === ''")
        assert len(methods(page)) == 5


def test_the_summary_follows_the_rival_and_the_kind(small_core, chromium):
    dre_bench.run("core", methods=[use("gaussian", label="twin")], reference=True, out="mine")
    rows = "twin,gaussian,auto,gan,entropy,logistic,constant"
    standing = dre_bench.leaderboard("mine", rows=rows, out="page.html")
    with opened(chromium, "page.html") as page:
        assert "By rank, it is weakest on" in summary_of(page, "twin")
        seen = set()
        for kind in ("all", "far apart", "mutual information"):
            page.select_option("#kind", kind)
            where = "" if kind == "all" else f" on {kind}"
            score = standing.loc["twin", "score" if kind == "all" else kind]
            assert f"{where}, with a score of {score:z.2f}" in summary_of(page, "twin")
            for rival in ("auto", "gaussian", "constant"):
                page.select_option("#rival", rival)
                (gain,) = [row["gain"] for row in table(page) if row["method"] == "twin"]
                low, high = map(number, gain.partition("(")[2].split(", "))
                verdict = verdict_of(low, high)
                assert f"It {verdict} {rival}{where}: its gain is {gain}." in summary_of(page, "twin")
                seen.add(verdict)
        assert len(seen) == 3
        page.select_option("#rival", "twin")
        assert "It is the chosen rival." in summary_of(page, "twin")


def test_the_summary_names_the_rows_that_are_better_and_cheaper(small_core, chromium):
    dre_bench.run("core", methods=[use("kliep", label="twin")], reference=True, out="mine")
    rows = "twin,kliep,gaussian,auto,entropy,logistic,constant"
    standing = dre_bench.leaderboard("mine", rows=rows, out="page.html")
    is_better = standing["score"] > standing.loc["twin", "score"]
    is_cheaper = standing["seconds"] < standing.loc["twin", "seconds"]
    assert len(set(zip(is_better, is_cheaper, strict=True))) == 4
    with opened(chromium, "page.html") as page:
        sentence = summary_of(page, "twin").partition("Both better and cheaper:")[2]
        named = {name for name in standing.index if f" {name} (" in sentence}
        assert named == set(standing.index[is_better & is_cheaper])
        page.select_option("#kind", "far apart")
        assert summary_of(page, "twin").partition("Both better and cheaper:")[2] != sentence


def test_unranked_tuned_exported_and_long_named_rows_read_well_on_a_desk_and_a_phone(small_core, chromium):
    dre_bench.run("core", methods=[use(Copy, label=MARKUP)], out="theirs")
    dre_bench.export("theirs", out="theirs.zip")
    dre_bench.run("core", methods=[use(Flat, label=LONG_NAME), use(Flat, fails=True, label="broken")], out="mine")
    rows = [MARKUP, LONG_NAME, "broken", "gan", "standard_alpha_div", "telescoping", "auto"]
    standing = dre_bench.leaderboard(["mine", "theirs.zip"], rows=rows, tuned=True, versus="gan", out="page.html")
    with opened(chromium, "page.html") as page:
        assert {f"{MARKUP}§¶", f"{LONG_NAME}§", "gan", "telescoping§"} < set(methods(page))
        legend = page.inner_text("#legend")
        assert all(words in legend for words in ("°: designed", "§: not tuned", "¶: reported by its author"))
        assert "as its author reports it" in summary_of(page, MARKUP)
        assert summary_of(page, "broken").startswith("broken is unranked.")
        broken = table(page)[-1]
        assert [broken[title] for title in ("method", "rank", "score", "gain")] == ["broken§", "n/a", "n/a", "n/a"]
        assert number(broken["synthetic laws"]) == standing.loc["broken", "synthetic laws"]
        note = page.inner_text("#machines:has(+ #cost)")
        assert all(words in note for words in ("different machines", "your own", "shipped", "exported files"))

        browser.open_every_section(page)
        for size in (WIDE, {"width": 801, "height": 700}, PHONE):
            page.set_viewport_size(size)
            browser.assert_only_boxes_scroll_sideways(page)
            assert smallest_chart_text(page) >= 9.5
            assert browser.broken_words(page, "h1, th, .name, .summary, summary, code") == []
            assert_focus_moves_nothing(page)
        assert_focused_headings_are_uncovered(page)


def test_a_users_suite_has_its_own_errors_and_may_have_one_kind(folder, no_figures, chromium):
    higher = Metric("closeness", "Closeness", closeness, better="higher", about=MARKUP)
    near, far = (use("gaussian_shift", dim=dim, rows=60, test_rows=50, label=f"dim {dim}") for dim in (1, 2))
    tasks = [dre_bench.task(near, kind=f"a  {MARKUP}", error=higher), dre_bench.task(far, kind="b", about="</script>")]
    rows = [use(Copy, label="copy"), "constant", "truth"]
    dre_bench.run(tiny_suite(rows, datasets=tasks), out="kinds")
    dre_bench.leaderboard("kinds", out="kinds.html")
    with opened(chromium, "kinds.html") as page:
        assert page.locator("#machines").count() == 0
        (chart,) = boxes(page, "#cost svg")
        assert min(text["left"] for text in boxes(page, "#cost text")) >= chart["left"]  # with negative ticks
        assert not set("°§¶") & set(page.inner_text("body"))
        browser.open_every_section(page)
        first, second = page.locator("details").all_inner_texts()
        assert f"{MARKUP} Higher is better." in first
        assert all(words in second for words in ("Lower is better.", "</script>"))
        assert page.locator("details p:empty").count() == 0
        assert "dre_bench's own" not in first + second
        for place in (0, 1):
            selector = f"details table >> nth={place}"
            by_score = methods(page, selector)
            page.locator(selector).get_by_role("button", name="error").click()
            assert methods(page, selector) == by_score
        page.select_option("#kind", index=1)
        assert page.locator("details:visible").count() == 1

    dre_bench.run(tiny_suite(rows, datasets=[near, far]), out="plain")
    dre_bench.leaderboard("plain", out="plain.html")
    with opened(chromium, "plain.html") as page:
        assert page.locator("#kind").count() == 0
        assert list(table(page)[0]) == [
            "method",
            "rank",
            "score",
            "",
            "mean rank",
            "family",
            "seconds",
            "to predict",
            "failed or declined",
            "blow-ups",
        ]
        assert page.locator("summary").all_inner_texts() == ["dim 1", "dim 2"]
        page.select_option("#rival", "constant")
        assert "constant: its gain is" in summary_of(page, "copy")


def test_a_standing_with_no_ranked_row_has_a_working_page(small_core, chromium):
    dre_bench.run("core", methods=[use(Flat, fails=True, label="broken")], out="mine")
    dre_bench.leaderboard("mine", rows="broken", out="page.html")
    with opened(chromium, "page.html", PHONE) as page:
        assert page.locator("#rival").count() == 0
        assert "No row has both a score and a time." in page.text_content("#cost")
        page.select_option("#kind", "synthetic laws")
        assert table(page)[0]["score"].startswith("0.00")
        assert "It scores 0.00 on synthetic laws" in summary_of(page, "broken")
        browser.open_every_section(page)
        browser.assert_only_boxes_scroll_sideways(page)


def test_many_rows_have_fewer_rivals_but_always_those_that_matter(small_core, chromium, monkeypatch):
    monkeypatch.setattr(page_data, "_MOST_PAIRS", 1)
    monkeypatch.setattr(page_data, "_FEWEST_RIVALS", 4)
    dre_bench.run("core", methods=[use(Flat, label="flat")], out="mine")
    rows = "flat,auto,gaussian,gan,ulsif,kliep,logistic"
    standing = dre_bench.leaderboard("mine", rows=rows, versus="mine", out="page.html")
    best = standing["score"].drop("flat").nlargest(2).index
    with opened(chromium, "page.html") as page:
        assert set(page.locator("#rival option").all_text_contents()) == {"none", "mine", "flat", *best}
        assert "4 of its 8 ranked rows are offered as rivals" in page.inner_text("#fewer-rivals")
        assert len(table(page)) == 8


def test_a_crowded_chart_has_every_point_and_names_the_best_of_each_sort():
    own = [Point(f"own {place}", 1 + place, place / 100, is_own=True) for place in range(100)]
    others = [Point("strong", 500, 0.5), Point("quick", 0.01, -1)]
    (axes,) = against_time([*own, *others], "score", (7.5, 4.4)).axes
    markers = [line for line in axes.lines if line.get_marker() != "None"]
    assert sum(len(line.get_xdata()) for line in markers) == 102
    assert {"own 99", "strong", "quick"} < {text.get_text() for text in axes.texts}
    assert f"{len(axes.texts)} of 102 rows named" in axes.get_xlabel()
