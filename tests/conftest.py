import os
from contextlib import ExitStack

import pytest

from spinperc_core.rpc.client import connect
from spinperc_core.rpc.server import Service
from spinperc_core.settings import load_settings
from spinperc_core.store import open_store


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
