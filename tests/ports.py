import socket

from spinperc.local.ports import LOOPBACK


def free_port():
    """One on which nothing listens, and which any server may take."""
    # A closed connection keeps the system from handing the port to another process for a minute.
    listener = socket.create_server((LOOPBACK, 0))
    with listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def can_take(port):
    """Whether a server that shares no port could start on it."""
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def can_share(port):
    """Whether a server with gRPC's or MinIO's defaults could start on it."""
    try:
        socket.create_server((LOOPBACK, port), reuse_port=True).close()
    except OSError:
        return False
    return True
