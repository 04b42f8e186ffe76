"""Fixtures for tests of real processes. Most share one small, undisturbed study."""

import pytest

from tests.system.running import STUDY, Machine


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def machine(tmp_path, cache):
    with Machine(tmp_path / "machine", cache) as machine:
        yield machine


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, cache):
    """A machine on which STUDY has run into `out`, with the folder store."""
    with Machine(tmp_path_factory.mktemp("undisturbed"), cache) as machine:
        machine.own_prefect = machine.use_prefect()
        machine.first_run = machine.spinperc("run", *STUDY, "--out", "out")
        machine.left_running = machine.processes()
        yield machine
