import os
import signal
from contextlib import ExitStack
from secrets import token_hex

import pytest

from spinperc.local.minio import fetch_minio, start_minio
from spinperc.local.processes import Supervisor
from spinperc_core.rpc.client import connect
from spinperc_core.rpc.server import Service
from spinperc_core.settings import load_settings
from spinperc_core.store import open_store

# Tests run side by side, and idle BLAS threads of the commands that they start would spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# A background job ignores these signals, and so would the commands that the tests send them to.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the developer's store or services."""
    for name in list(os.environ):
        if name.startswith(("SPINPERC_", "PREFECT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SPINPERC_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def settings(home):
    return load_settings()


@pytest.fixture
def store(settings):
    return open_store(settings)


@pytest.fixture
def start_service(settings):
    """Start a service in this process from its `register`, and get a channel to it."""
    with ExitStack() as stack:

        def start(register):
            service = Service(register, settings)
            stack.callback(service.stop)
            return stack.enter_context(connect(service.address, settings))

        yield start


@pytest.fixture(scope="session")
def minio_program(pytestconfig):
    return fetch_minio(pytestconfig.rootpath / ".cache" / "minio")


@pytest.fixture(scope="session")
def minio_server(minio_program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with Supervisor(folder) as supervisor:
        yield start_minio(supervisor, minio_program, folder / "data", token_hex(16))


@pytest.fixture
def minio(minio_server, monkeypatch):
    """Point the settings at an empty bucket of a real MinIO server."""
    for name, value in {**minio_server, "SPINPERC_S3_BUCKET": f"test-{token_hex(8)}"}.items():
        monkeypatch.setenv(name, value)
    return minio_server
