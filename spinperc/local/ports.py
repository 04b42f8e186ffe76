"""Ports on loopback that stay ours from before they are named until the stack has ended.

Neither gRPC nor MinIO can be handed an open socket, so a child shares its port with the parent,
which holds it while the child starts or restarts. Only a process of the same user that asks for
that very number can share it too. On 8500 or 9000 one would: gRPC and MinIO share by default. So
the ports that users are given are shared with nobody, and relay to the children's.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

LOOPBACK = "127.0.0.1"
_CHUNK_BYTES = 1 << 18


def shared_socket(port: int = 0, option: int = socket.SO_REUSEPORT) -> socket.socket:
    """Bound with this option, and not listening. Port 0 picks one that nothing else has."""
    # asyncio sends without delay only on a socket that names its protocol.
    bound = socket.socket(proto=socket.IPPROTO_TCP)
    bound.setsockopt(socket.SOL_SOCKET, option, 1)
    bound.bind((LOOPBACK, port))
    return bound


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def public_port(wanted: int, target: int) -> Iterator[int]:
    """The wanted port if it is free, and otherwise any. Its connections go on to `target`."""
    try:
        relay = _Relay(wanted, target)
    except OSError:
        relay = _Relay(0, target)
    with relay:
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


class _Relay(ThreadingTCPServer):
    allow_reuse_address = True  # past the closed connections of the last start; never a listener
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, port: int, target: int) -> None:
        super().__init__((LOOPBACK, port), _Connection)
        self.target = target


class _Connection(BaseRequestHandler):
    server: _Relay

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection((LOOPBACK, self.server.target)) as child:
            requests = threading.Thread(target=_forward, args=[self.request, child], daemon=True)
            requests.start()
            _forward(child, self.request)
            requests.join()


def _forward(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(_CHUNK_BYTES):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
