"""The report as its reader meets it: mailed alone, on a phone, and on paper."""

import tomllib
from importlib.metadata import version

import pytest

from spinperc_flows.study_file import load_study
from tests.report.reading import NAME, chromium, cut_off, needs_chromium, unfold

pytestmark = needs_chromium

A4_TEXT_WIDTH = round((210 - 2 * 15) / 25.4 * 96)  # in CSS pixels, within the page's margins
CONTENT = "p, pre, img, dd, li, th, td, figcaption"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, files, tmp_path):
    """A copy with no file beside it, no network and no scripts, as in a mail program."""
    mailed = tmp_path / "attachment.html"
    mailed.write_bytes(files["report.html"])
    with browser.new_context(offline=True, java_script_enabled=False) as context:
        page = context.new_page()
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto(mailed.as_uri())
        yield page


def test_the_mailed_copy_is_whole(page, analysis):
    assert [url for url in page.requested if not url.startswith("data:")] == [page.url]
    widths = page.eval_on_selector_all("img", "found => found.map(each => each.naturalWidth)")
    assert len(widths) > 30 and min(widths) > 300
    assert page.locator("h1").inner_text() == NAME
    assert str(analysis.answer.threshold) in page.locator("h1 + p").inner_text()
    headings = page.locator("h2, h3").all_inner_texts()
    order = ["Where the clusters percolate", "Where the learners' input changes", "Checks"]
    assert [heading for heading in headings if heading in order] == order
    assert page.locator(".checks li").count() == len(analysis.checks)
    assert f"spinperc {version('spinperc')}" in page.locator(".methods").inner_text()
    assert page.locator(".command").inner_text().startswith("spinperc run study.toml")
    shown = tomllib.loads(page.locator(".study").inner_text())
    assert load_study(shown) == analysis.measurements.study


def test_every_figure_downloads_from_the_mailed_copy(page, files):
    saved = {}
    for link in page.locator("a[download]").all():
        with page.expect_download() as download:
            link.click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
        page.wait_for_timeout(110)  # Chromium drops downloads past ten a second
    by_name = {path.rpartition("/")[2]: data for path, data in files.items()}
    figures = [name.removesuffix(".png") for name in by_name if name.endswith(".png")]
    assert len(figures) == page.locator("figure").count()
    wanted = {f"{name}.{kind}" for name in figures for kind in ("pdf", "csv")}
    assert saved.keys() >= wanted | {"study.toml", "results.json", "observables.csv"}
    assert [name for name, data in saved.items() if data != by_name[name]] == []


@pytest.mark.parametrize("width", [320, 390])
def test_it_reads_on_a_phone(page, width):
    """Only the wide tables of details scroll, each within its own box."""
    page.set_viewport_size({"width": width, "height": 700})
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert cut_off(page, "p, pre, img, dd, li, figcaption, .estimates :is(th, td)") == []
    assert page.locator(".answer").bounding_box()["y"] < 400
    assert page.locator(".wrapping img").first.bounding_box()["width"] > 0.85 * width


def test_it_prints_whole_on_a4(page):
    folded = page.locator("details td")
    assert folded.count() > 50 and not folded.first.is_visible()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    shown = "found => found.every(each => each.checkVisibility())"
    assert page.eval_on_selector_all("th, td:not(:empty), img", shown)
    assert cut_off(page, CONTENT) == []
    page.set_viewport_size({"width": A4_TEXT_WIDTH // 2, "height": 1000})
    assert cut_off(page, CONTENT), "the control: on half the width, columns are lost"
