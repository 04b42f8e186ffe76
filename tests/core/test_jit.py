"""Kernels are compiled once, also where the installation and the home cannot be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import spinperc_core

PROGRAM = """
import numpy as np
from spinperc_core.counting import unequal_bonds
from spinperc_core.lattice import pack

print("bonds:", unequal_bonds(pack(np.eye(4)[None]))[0])
"""


@pytest.fixture
def run_read_only(tmp_path):
    """Permissions do not stop root, so files stand where the folders would have to be made."""
    copy = tmp_path / "site" / "spinperc_core"
    source = Path(spinperc_core.__file__).parent
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(copy.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    env |= {
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),
        "PYTHONPATH": os.pathsep.join([str(copy.parent), *sys.path]),
        "NUMBA_DEBUG_CACHE": "1",
    }
    del env["SPINPERC_HOME"]

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.mark.slow
def test_only_the_first_process_compiles(run_read_only, tmp_path):
    first, second = (run_read_only("-c", PROGRAM).stdout for _ in range(2))
    assert "bonds: 16" in first and f"data saved to '{tmp_path / 'tmp'}" in first
    assert "bonds: 16" in second and "data loaded" in second and "data saved" not in second


@pytest.mark.slow
def test_a_folder_that_others_can_write_to_is_no_cache(run_read_only, tmp_path):
    shared = tmp_path / "tmp" / f"spinperc-kernels-{os.getuid()}"
    shared.mkdir()
    shared.chmod(0o777)
    assert run_read_only("-c", PROGRAM).stdout == "bonds: 16\n"
    assert not list(shared.iterdir())


@pytest.mark.slow
def test_commands_work_or_say_that_the_store_needs_a_home(run_read_only, tmp_path):
    sample = ["-m", "spinperc", "sample", "--size", "4", "--probability", "0.5", "--count", "2"]
    assert run_read_only(*sample, "--out", "sites.npy").returncode == 0
    assert (tmp_path / "sites.npy").exists()
    for command in (sample, ["-m", "spinperc", "run", "quick"]):
        refused = run_read_only(*command)
        assert refused.returncode == 1
        assert "Traceback" not in refused.stderr and "set SPINPERC_HOME" in refused.stderr
