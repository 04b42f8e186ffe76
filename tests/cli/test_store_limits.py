"""Real processes under caps on memory and CPU time."""

import json
import os
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from numpy.lib import format as npy

from spinperc_core.lattice import pack

MEMORY, SECONDS = 900 << 20, 30
CAPPED = f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS}, {SECONDS}))
from spinperc.cli import main
main()
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")


def capped(*arguments):
    pack(np.ones((1, 2, 2), np.int8))  # compiles outside the cap
    threads = {"SPINPERC_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | threads, capture_output=True, text=True)


def header(file, shape, fortran=False):
    npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": fortran, "shape": shape})


def sparse(path, shape, fortran=False):
    """All zeros, which take no room on the disk."""
    with path.open("wb") as file:
        header(file, shape, fortran)
        file.truncate(file.tell() + 8 * int(np.prod(shape)))


def hollow_npy(path):
    with path.open("wb") as file:
        header(file, (10**6, 512, 512, 512))


def hollow_npz(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("x.npy", "w") as member:
        header(member, (10**6, 512, 512, 512))


def hollow_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (10**7, 512, 512, 512), "i1", chunks=(1, 64, 64, 64))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (hollow_npy, "truncated"),
        (hollow_npz, "truncated"),
        (hollow_hdf5, "does not hold all"),
        (lambda path: sparse(path, (1, 513, 513, 513)), "from 2 to 512"),
    ],
    ids=["npy", "npz", "hdf5", "size"],
)
def test_a_huge_array_is_refused_with_one_message(tmp_path, write, message):
    write(tmp_path / "huge")
    done = capped("import", tmp_path / "huge", "--name", "a", "--temperature", 1)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("shape", "fortran"),
    [((6000, 28, 28, 28), True), ((1, 512, 512, 512), False)],
)
def test_a_file_larger_than_the_cap_is_imported(tmp_path, shape, fortran):
    sparse(tmp_path / "large.npy", shape, fortran)
    assert (tmp_path / "large.npy").stat().st_size > MEMORY
    done = capped("import", tmp_path / "large.npy", "--name", "a", "--temperature", 1, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["points"][0]["count"] == shape[0]
