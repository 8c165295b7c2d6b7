"""Opening a page in Chromium, and reading what it shows."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

WIDE = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 700}
MARKUP = "<img src=x><b>&"
LONG_NAME = "a_rather_long_name_for_a_method:hidden=(256,256,256),learning_rate=0.001,activation=softplus"

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, size=WIDE):
    """Open a file offline. It must raise no error, ask for no other file, and make no element of ``MARKUP``."""
    page = browser.new_page(offline=True, viewport=size)
    page.set_default_timeout(20_000)
    surprises = []

    def note_request(request):
        if not request.url.endswith(".html"):
            surprises.append(request.url)

    page.on("pageerror", lambda error: surprises.append(error))
    page.on("request", note_request)
    page.goto(Path(path).resolve().as_uri())
    yield page
    assert page.locator("img[src=x], b").count() == 0
    assert surprises == []
    page.close()


def table(page, selector="#standing"):
    """Return each row's cells by heading, in the order shown."""
    return page.locator(selector).evaluate(
        """table => {
            const titles = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
            const cellsOf = row => [...row.cells].map((cell, place) => [titles[place], cell.textContent]);
            const rows = [...table.querySelectorAll("tbody tr:has(td)")];
            return rows.map(row => Object.fromEntries(cellsOf(row)));
        }"""
    )


def number(text):
    return float(re.match(r"[+-]?[\d.]+", text)[0])


def boxes(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.map(element => ({name: element.textContent, ...element.getBoundingClientRect().toJSON()}))"
    )


def open_every_section(page):
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    settle(page)


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def assert_only_boxes_scroll_sideways(page):
    """Check that the page fits the window, and that a box says so if and only if it scrolls. Return how many do."""
    settle(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    found = page.locator(".scroll:visible").evaluate_all(
        """all => all.map(box => ({
            scrolls: box.scrollWidth > box.clientWidth,
            saysSo: parseFloat(getComputedStyle(box, "::before").height) > 0,
        }))"""
    )
    assert [box["saysSo"] for box in found] == [box["scrolls"] for box in found]
    return sum(box["scrolls"] for box in found)


def broken_words(page, selector):
    """Return the words in these elements that run over two lines."""
    return page.locator(selector).evaluate_all(
        """all => all.flatMap(element => {
            const broken = [];
            const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
            while (texts.nextNode()) {
                for (const word of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
                    const range = new Range();
                    range.setStart(texts.currentNode, word.index);
                    range.setEnd(texts.currentNode, word.index + word[0].length);
                    if (range.getClientRects().length > 1) broken.push(word[0]);
                }
            }
            return broken;
        })"""
    )
