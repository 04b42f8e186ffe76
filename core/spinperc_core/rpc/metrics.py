"""Prometheus metrics over HTTP, behind the same credential as the calls."""

import threading
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import MetricsHandler

from spinperc_core.rpc.guard import authorised


def serve_metrics(
    host: str, port: int, credential: str, reserved: bool = False
) -> ThreadingHTTPServer:
    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            if authorised(self.headers.get("Authorization"), credential):
                super().do_GET()
            else:
                self.send_error(HTTPStatus.UNAUTHORIZED)

        def log_message(self, format: str, *args: Any) -> None:
            """Scrapes would drown the log."""

    class Server(ThreadingHTTPServer):
        allow_reuse_port = reserved

    server = Server((host, port), Handler)
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    return server
