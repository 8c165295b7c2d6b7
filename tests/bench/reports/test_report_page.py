"""A run's report, in a browser."""

from dataclasses import dataclass

import numpy as np

import dre_bench
from dre_bench import use
from dre_bench.bench.reports import output
from tests.bench import browser
from tests.bench.browser import LONG_NAME, MARKUP, PHONE, WIDE

pytestmark = browser.needs_chromium
DOTS_PER_INCH = 200
SMALLEST_POINTS = 6  # of a figure's text


@dataclass
class Flat:
    fails: bool = False

    def fit(self, numerator, denominator, *, seed):
        if self.fails and numerator.shape[1] == 1:
            raise RuntimeError(f"It needs two columns. {MARKUP}")
        return self

    def ratio(self, x):
        return np.ones(len(x))


def cost_figure_alone(results, summary, lead):
    """Draw one figure. The others are shown in the same way, and take seconds to draw."""
    return {"accuracy_against_time": output._against_time(results, summary, lead)}


def test_a_report_with_failed_trials_reads_well_on_a_desk_and_a_phone(small_core, monkeypatch):
    monkeypatch.setattr(output, "_figures", cost_figure_alone)
    own = [use(Flat, label=LONG_NAME), use(Flat, fails=True, label=MARKUP)]
    dre_bench.run("core", methods=["constant", "standard_alpha_div"], add_methods=own, reference=True, out="mine")
    with browser.chromium() as chromium, browser.opened(chromium, "mine/report.html") as page:
        browser.open_every_section(page)
        text = page.locator("body").inner_text()
        assert f"{MARKUP}: 5 × error" in text
        assert f"It needs two columns. {MARKUP}" in text
        assert "`" not in text
        assert "different machines: some are your own, and some are shipped" in page.inner_text("figcaption")
        times = page.locator("details", has=page.get_by_role("heading", name="Seconds per fit"))
        assert times.locator("h3").all_inner_texts() == ["Synthetic laws", "Far apart", "Mutual information"]
        for link in page.locator("nav a[href^='#table']").all():
            section = page.locator("details", has=page.locator(link.get_attribute("href")))
            assert section.locator("h2").inner_text() == link.inner_text()

        scrolling = []
        for size in (WIDE, PHONE):
            page.set_viewport_size(size)
            scrolling.append(browser.assert_only_boxes_scroll_sideways(page))
            assert browser.broken_words(page, "h1, h2, h3, th, td, .summary") == []
            zoom = page.locator("figure img").evaluate("image => image.clientWidth / image.naturalWidth")
            pixels = SMALLEST_POINTS / 72 * DOTS_PER_INCH * zoom
            assert round(pixels, 1) >= 10
            assert max(box["width"] for box in browser.boxes(page, "td.method")) < size["width"] / 2
        assert scrolling[0] < scrolling[1]
