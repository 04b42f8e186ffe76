"""Ways to read a report: as text, and in a real browser."""

import csv
import io
import os
import shutil
from contextlib import contextmanager
from html.parser import HTMLParser

import pytest
from playwright.sync_api import sync_playwright

NAME = '=1+1 <script>alert("x")</script> $\\frac$ ../{{ 7 * 7 }}'
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")

needs_chromium = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def cut_off(page, selector):
    """The text of those elements that reach past the window, or past their own box."""
    return page.eval_on_selector_all(
        selector,
        """found => found
            .filter(each => each.getBoundingClientRect().right > innerWidth + 1
                || each.scrollWidth > each.clientWidth + 1)
            .map(each => each.innerText || each.alt)""",
    )


def unfold(page):
    for summary in page.locator("summary").all():
        summary.click()
