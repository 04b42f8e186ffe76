"""What the UI's server hands out, and what a run shows, with no Prefect server."""

import threading
import time

import httpx
import pytest
from markdown_it import MarkdownIt
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from spinperc_flows import artifacts, records
from spinperc_flows.links import link_to
from spinperc_flows.progress import Status
from spinperc_flows.server import with_reports
from spinperc_flows.study_file import load_study
from tests.system.running import NAME

LOGIN = ("spinperc", "secret")
FILES = {"report.html": b"<p>line</p>", "scans/1/report.html": b"<p>scan</p>", "a.csv": b"1"}


@pytest.fixture
def entry(store):
    return records.finish(store, records.begin(store, load_study("quick"), []), [], FILES)


@pytest.fixture
def browser(store):
    return TestClient(with_reports(PlainTextResponse("Prefect"), store, ":".join(LOGIN)))


def test_only_the_login_opens_a_report(browser, entry):
    link = link_to(entry, "report.html")
    assert browser.get("/api/flows", auth=("spinperc", "guess")).text == "Prefect"
    assert browser.get(link).status_code == 401
    assert browser.get(link, auth=("spinperc", "guess")).status_code == 401
    assert browser.get(link, auth=LOGIN).content == FILES["report.html"]


def test_the_uis_calls_let_its_browser_in_for_a_while(browser, entry, monkeypatch):
    cookie = browser.get("/api/flows", auth=LOGIN).headers["set-cookie"]
    assert "httponly" in cookie and "path=/reports;" in cookie
    for path, data in FILES.items():
        answer = browser.get(link_to(entry, path))
        assert answer.content == data
        sandbox = answer.headers["content-security-policy"].split(";")[0].split()
        assert sandbox[0] == "sandbox" and "allow-same-origin" not in sandbox

    browser.cookies.clear()
    kept, later = {"cookie": cookie.split(";")[0]}, time.time() + 1000
    assert browser.get(link_to(entry, "a.csv"), headers=kept).status_code == 200
    monkeypatch.setattr(time, "time", lambda: later)
    assert browser.get(link_to(entry, "a.csv"), headers=kept).status_code == 401


def test_what_is_no_report_is_refused_with_the_reason(browser, entry, store):
    def refusal(link):
        answer = browser.get(link, auth=LOGIN)
        return answer.status_code, answer.text

    assert refusal(link_to(entry, "%2e%2e/%2e%2e/secrets/token"))[0] == 404
    assert refusal("/reports/%2e%2e/secrets/token")[0] == 404
    store.put(entry.files["a.csv"].key, b"2")
    status, text = refusal(link_to(entry, "a.csv"))
    assert status == 500 and "damaged" in text
    store.delete(entry.key)
    status, text = refusal(link_to(entry, "report.html"))
    assert status == 404 and "Run its study again" in text


@pytest.mark.parametrize("words", [NAME, "# [a](b) *c* `d` | &amp; ![e](f) \\"])
def test_users_words_stay_text_in_markdown(words):
    (paragraph,) = MarkdownIt().parseInline(artifacts.as_text(words))
    assert [(token.type, token.content) for token in paragraph.children] == [("text", words)]


def test_progress_that_prefect_refused_is_shown_once_it_is_back(monkeypatch):
    refused, shown = threading.Event(), []

    def create(percent, key, description):
        if not refused.is_set():
            refused.set()
            raise httpx.ConnectError("refused")
        shown.append(percent)

    monkeypatch.setattr(artifacts.artifacts, "create_progress_artifact", create)
    with artifacts.ProgressArtifact() as bar:
        bar(Status({"any stage": 0.5}))
        assert refused.wait(30)
    assert shown[-1] == 100
