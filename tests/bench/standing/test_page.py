"""The standing's page, in a browser."""

import re
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import use
from dre_bench.methods.entropy import Entropy

MARKUP = "<img src=x><b>&"
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


class Copy(Entropy):
    pass


def table(page, selector="#standing"):
    """Each row's cells by heading, in the order shown."""
    return page.locator(selector).evaluate(
        """table => {
            const titles = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
            const rows = [...table.querySelectorAll("tbody tr:has(td)")];
            return rows.map(row => Object.fromEntries([...row.cells].map((cell, x) => [titles[x], cell.textContent])));
        }"""
    )


def number(text):
    return float(re.match(r"[+-]?[\d.]+", text)[0])


def boxes(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.map(x => ({name: x.textContent, ...x.getBoundingClientRect().toJSON()}))"
    )


def assert_agreement(page, scores):
    """The table, its bars and the chart's points and names all show these scores."""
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


def test_the_table_and_the_charts_agree_through_filters_sorts_rivals_and_back(small_core):
    from playwright.sync_api import expect, sync_playwright

    dre_bench.run("core", methods=[use(Copy, label=MARKUP)], jobs=1, out="mine")
    dre_bench.leaderboard("mine", out="page.html")
    standing = dre_bench.leaderboard("mine", versus="gan").dropna(subset="score")
    Path("other.html").write_text("<p>Elsewhere</p>")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, surprises = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", surprises.append)
        page.on("request", lambda request: request.url.endswith(".html") or surprises.append(request.url))
        page.goto(Path("page.html").resolve().as_uri())
        assert page.locator(".summary").text_content().startswith(f"{MARKUP} ranks")
        assert [row["method"] for row in table(page)] == standing.sort_values("composite", kind="stable").index.tolist()
        assert_agreement(page, standing["score"])

        page.locator("#standing").get_by_role("button", name="method").click()
        by_name = [row["method"] for row in table(page)]
        assert by_name[1] == "alpha_div"
        page.select_option("#kind", "far apart")
        assert [row["method"] for row in table(page)] == by_name
        assert_agreement(page, standing["far apart"])
        assert "contrastive" not in page.locator("#cost").text_content()
        page.locator("details:visible summary").click()
        assert all(x in page.locator("details:visible").text_content() for x in ("Rhodes et al.", "true ratio has 0"))

        page.select_option("#rival", "gan")
        gains = standing["far apart"] - standing.loc["gan", "far apart"]
        assert {x["method"]: number(x["gain"]) for x in table(page)} == pytest.approx(gains.to_dict(), abs=0.00051)
        expect(page.locator("details:visible thead")).to_contain_text("against the rival")
        page.goto(Path("other.html").resolve().as_uri())
        page.go_back()
        assert (page.input_value("#kind"), page.input_value("#rival")) == ("far apart", "gan")
        assert_agreement(page, standing["far apart"])

        page.select_option("#kind", "all")
        own = next(row for row in table(page) if row["method"] == MARKUP)
        assert own["wins / ties / losses"] == "{:.0f}/{:.0f}/{:.0f}".format(
            *standing.loc[MARKUP, ["wins", "ties", "losses"]]
        )
        page.go_back()
        expect(page.locator("#kind")).to_have_value("far apart")
        page.set_viewport_size({"width": 390, "height": 700})
        page.wait_for_function("document.querySelector('#cost svg').viewBox.baseVal.width < 300")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert_agreement(page, standing["far apart"])
        assert (surprises, page.locator("img, b").count()) == ([], 0)
        browser.close()
