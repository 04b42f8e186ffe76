"""When a GPU is trusted and taken, and what `spinperc doctor` and the log say if it is not."""

import json
import logging
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import spinperc
from spinperc.cli import app
from spinperc_core.geometry import Geometry
from spinperc_core.models.built_in import Ising
from spinperc_sampler import devices, gpu
from spinperc_sampler.source import Source

WRONG = "print('a sweep is 9 standard errors from the exact result')"


class Machine:
    """It has a GPU, whose self-test is a line of Python."""

    def __init__(self, folder, monkeypatch):
        self.gpu = {"name": "H100", "uuid": "a", "multiprocessors": 132, "driver": [13, 0]}
        self._runs, self._monkeypatch = folder / "runs", monkeypatch
        self._runs.touch()
        self.self_test_is("print('passed')")
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        monkeypatch.setattr(gpu, "_has_driver", lambda: True)
        monkeypatch.setattr(gpu, "find_spec", lambda name: name)
        monkeypatch.setattr(gpu, "_describe", lambda: self.gpu)

    def self_test_is(self, code):
        counted = f"with open({str(self._runs)!r}, 'a') as runs: runs.write('.')\n{code}"
        self._monkeypatch.setattr(gpu, "SELF_TEST", [sys.executable, "-S", "-c", counted])

    @property
    def self_tests(self):
        return len(self._runs.read_text())


def forget():
    gpu._logged_verdict.cache_clear()
    devices._log_once.cache_clear()


def device_in_a_new_process(size=16, device="auto"):
    forget()
    return devices.resolve_device(Source(Ising(4.5), Geometry.of(size), device=device)).device


def doctor(status=0):
    done = CliRunner().invoke(app, ["doctor", "--json"], catch_exceptions=False)
    assert done.exit_code == status
    return json.loads(done.stdout)


@pytest.fixture
def machine(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "spinperc")
    forget()
    yield Machine(tmp_path, monkeypatch)
    forget()


def test_the_self_test_is_remembered_for_one_device_and_driver(machine):
    assert [device_in_a_new_process() for _ in range(2)] == ["cuda", "cuda"]
    assert machine.self_tests == 1
    for change in ({"uuid": "b"}, {"driver": [13, 1]}):
        machine.gpu |= change
        device_in_a_new_process()
    assert machine.self_tests == 3


def test_auto_leaves_small_lattices_on_the_cpu_without_asking_the_gpu(machine, caplog):
    assert device_in_a_new_process(size=15) == "cpu"
    assert machine.self_tests == 0 and "too little work" in caplog.text
    assert device_in_a_new_process(size=15, device="cuda") == "cuda"


def test_auto_leaves_a_small_gpu_alone(machine, caplog):
    machine.gpu["multiprocessors"] = 6
    assert device_in_a_new_process() == "cpu"
    assert "only 6 multiprocessors" in caplog.text and "only 6 multiprocessors" in doctor()["gpu"]
    assert device_in_a_new_process(device="cuda") == "cuda"


@pytest.mark.parametrize(
    ("code", "reason", "remembered"),
    [
        (WRONG, "9 standard errors", True),
        ("import time; time.sleep(60)", "did not end", True),
        ("raise SystemExit('out of memory')", "out of memory", False),
        ("import os; os._exit(139)", "status 139", False),
    ],
)
def test_a_gpu_that_fails_is_not_used(machine, caplog, monkeypatch, code, reason, remembered):
    machine.self_test_is(code)
    if "sleep" in code:
        monkeypatch.setattr(gpu, "SELF_TEST_SECONDS", 0.2)
    assert device_in_a_new_process() == "cpu"
    assert any(reason in r.message for r in caplog.records if r.levelname == "WARNING")
    with pytest.raises(spinperc.InputError, match=reason):
        spinperc.sample(4, 4.0, 1, device="cuda")
    assert reason in doctor(status=1)["gpu"]

    monkeypatch.setattr(gpu, "SELF_TEST_SECONDS", 60)
    machine.self_test_is("print('passed')")
    assert device_in_a_new_process() == ("cpu" if remembered else "cuda")
    assert "passed its self-test" in doctor()["gpu"]
    assert device_in_a_new_process() == "cuda"


def test_a_gpu_is_used_with_no_writable_home(machine, monkeypatch, tmp_path):
    (tmp_path / "cache").touch()
    assert device_in_a_new_process() == "cuda"


def broken():
    raise AttributeError("module 'numpy' has no attribute 'row_stack'")


@pytest.mark.parametrize(
    ("name", "stand_in", "reason"),
    [
        ("_has_driver", lambda: False, "no NVIDIA driver"),
        ("find_spec", lambda name: None, "numba-cuda is not installed"),
        ("_describe", broken, "row_stack"),
    ],
)
def test_what_is_missing_is_named(machine, monkeypatch, caplog, name, stand_in, reason):
    monkeypatch.setattr(gpu, name, stand_in)
    assert device_in_a_new_process() == "cpu"
    assert reason in caplog.text and reason in doctor()["gpu"]
    with pytest.raises(spinperc.InputError, match=f"needs a CUDA GPU, but .*{reason}"):
        spinperc.sample(4, 4.0, 1, device="cuda")


def test_wolff_is_refused_on_the_gpu():
    with pytest.raises(spinperc.InputError, match="'wolff' runs only on the CPU"):
        spinperc.sample(4, 4.0, 1, algorithm="wolff", device="cuda")


def test_sampling_without_a_gpu_needs_only_numpy_and_numba():
    script = """
import sys, spinperc
from spinperc_sampler import gpu
spinperc.sample(16, 6.0, 1, device="cpu")
gpu._has_driver = lambda: False
spinperc.sample(16, 6.0, 1)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"grpc", "pydantic", "filelock", "numba.cuda", "numba_cuda", "rich"} & set(loaded)


def test_doctor_tries_the_store_and_leaves_nothing_in_it(machine, home):
    found = doctor()
    assert list(found) == ["versions", "cores", "vectors", "gpu", "store", "disk", "failed"]
    assert str(home) in found["store"] and "B free" in found["disk"]
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_doctor_goes_on_past_a_store_that_fails(machine, home):
    home.touch()
    found = doctor(status=1)
    assert found["failed"] == ["store"] and "B free" in found["disk"]
