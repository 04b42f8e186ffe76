"""An S3 service that is busy, slow or particular about credentials, as a mock on loopback."""

import json
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from spinperc_core.errors import InputError, StoreError, UnavailableError
from spinperc_core.store import open_store, s3_client

LISTING = (
    "<ListBucketResult><Name>spinperc</Name>"
    "<Contents><Key>a/b</Key><Size>4</Size></Contents></ListBucketResult>"
)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        mock, left, body = self.server, int(self.headers.get("content-length", 0)), b""
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            body, left = body + piece, left - len(piece)
            time.sleep(mock.pause)
        if self.path == "/role":
            return self.reply(*mock.roles.pop(0))
        mock.requests.append((self.headers, body))
        if mock.failures:
            status, code = mock.failures.pop(0)
            if not code:
                return self.reply(status, "Try later", "text/html")
            return self.reply(status, f"<Error><Code>{code}</Code><Message>No</Message></Error>")
        if "location" in self.path:
            return self.reply(200, "<LocationConstraint/>")
        return self.reply(200, LISTING if "list-type" in self.path else "data")

    do_GET = do_PUT = do_DELETE = answer

    def reply(self, status, text, kind="application/xml"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        server.failures, server.requests, server.roles, server.pause = [], [], [], 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        # A role is asked for here, and so never at a cloud's own address.
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{url}/role")
        own = {"ENDPOINT": url, "REGION": "here", "ACCESS_KEY": "access", "SECRET_KEY": "secret"}
        for name, value in own.items():
            monkeypatch.setenv(f"SPINPERC_S3_{name}", value)
        monkeypatch.setattr(urllib3.Retry, "get_backoff_time", lambda _: 0)
        yield server
        server.shutdown()


USES = {
    "get": (lambda store: store.get("a/b"), b"data"),
    "put": (lambda store: store.put("a/b", b"data"), None),
    "delete": (lambda store: store.delete("a/b"), None),
    "list": (lambda store: list(store.list("a")), [("a/b", 4)]),
}
BUSY = [(500, "InternalError"), (503, "SlowDown"), (429, "TooManyRequests"), (429, ""), (502, "")]


@pytest.mark.parametrize("use", USES)
def test_a_busy_store_is_asked_again(mock, use):
    call, expected = USES[use]
    mock.failures = BUSY.copy()
    assert call(open_store()) == expected
    sent = [body for _, body in mock.requests]
    assert sent == [b"data" if use == "put" else b""] * (len(BUSY) + 1)


def test_the_question_for_the_region_is_asked_again(mock, monkeypatch):
    monkeypatch.delenv("SPINPERC_S3_REGION")
    mock.failures = BUSY.copy()
    assert open_store().get("a/b") == b"data"


@pytest.mark.parametrize(("status", "code"), BUSY)
def test_a_store_that_stays_busy_is_unavailable_so_that_the_flow_waits(mock, status, code):
    mock.failures = [(status, code)] * 100
    with pytest.raises(UnavailableError, match=code or str(status)):
        open_store().get("a/b")


def test_an_upload_may_take_longer_than_any_time_limit_while_it_moves(mock, monkeypatch):
    monkeypatch.setattr(s3_client, "_CONNECT_SECONDS", 0.05)
    monkeypatch.setattr(s3_client, "_SILENCE_SECONDS", 1.5)
    mock.pause, data = 0.1, os.urandom(24 << 20)
    open_store().put("a/b", data)
    assert [body == data for _, body in mock.requests] == [True]


def test_a_session_token_is_sent_and_its_end_is_named(mock, monkeypatch):
    monkeypatch.setenv("SPINPERC_S3_SESSION_TOKEN", "for-an-hour")
    mock.failures = [(400, "ExpiredToken")]
    with pytest.raises(StoreError, match="SPINPERC_S3_SESSION_TOKEN"):
        open_store().get("a/b")
    assert [headers["x-amz-security-token"] for headers, _ in mock.requests] == ["for-an-hour"]


def test_a_refusal_names_the_permissions(mock):
    mock.failures = [(403, "AccessDenied")]
    with pytest.raises(StoreError, match="s3:ListBucket"):
        open_store().get("a/b")


def role(name, year):
    keys = {"AccessKeyId": name, "SecretAccessKey": "secret", "Token": f"token of {name}"}
    return 200, json.dumps(keys | {"Expiration": f"{year}-01-01T00:00:00Z"})


def test_a_role_is_used_only_if_asked_for_and_is_renewed(mock, monkeypatch):
    monkeypatch.delenv("SPINPERC_S3_ACCESS_KEY")
    with pytest.raises(InputError, match="SPINPERC_S3_ROLE"):
        open_store()
    monkeypatch.setenv("SPINPERC_S3_ROLE", "true")
    mock.roles = [(404, ""), role("old", 2000), role("new", 2999)]
    store = open_store()
    with pytest.raises(UnavailableError, match="no role's credentials"):
        store.get("a/b")
    for name in ("old", "new", "new"):
        store.get("a/b")
        headers, _ = mock.requests.pop()
        assert f"Credential={name}/" in headers["authorization"]
        assert headers["x-amz-security-token"] == f"token of {name}"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ENDPOINT", "https://mine.s3.eu-west-1.amazonaws.com"),
        ("ENDPOINT", "https://mine.s3.amazonaws.com"),
        ("ENDPOINT", "http://127.0.0.1/mine"),
        ("REGION", "eu west"),
    ],
)
def test_a_misplaced_bucket_or_region_is_refused_before_any_call(mock, monkeypatch, name, value):
    monkeypatch.setenv(f"SPINPERC_S3_{name}", value)
    with pytest.raises(InputError, match=r"SPINPERC_S3_BUCKET.*SPINPERC_S3_REGION"):
        open_store()
