"""`spinperc sample`."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from spinperc import InputError, sample
from tests.files.helpers import spinperc

SAMPLE = "sample", "--size", 6, "--temperature", 4.4, "--count", 1100


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture(scope="module")
def drawn():
    return sample(6, 4.4, 1100)


@pytest.mark.parametrize("place", [(), ("--out", "a.npy")])
def test_prints_what_the_python_api_gives(drawn, place):
    printed = spinperc(*SAMPLE, *place, "--json")
    assert printed["diagnostics"] == asdict(drawn.diagnostics)
    for name in ("mean_energy", "mean_abs_magnetization"):
        assert printed[name] == pytest.approx(getattr(drawn, name).to_dict())
    assert str(drawn.mean_energy) in spinperc(*SAMPLE)


def test_files_open_with_numpy_and_can_be_imported(drawn):
    spinperc(*SAMPLE, "--out", "a.npy")
    spinperc(*SAMPLE, "--out", "a.npz")
    assert np.array_equal(np.load("a.npy"), drawn.spins)
    with np.load("a.npz") as file:
        assert np.array_equal(file["spins"], drawn.spins)
        assert np.array_equal(file["energy"], drawn.energy)
    assert spinperc("list", "--json") == []
    (point,) = spinperc("import", "a.npz", "--name", "a", "--json")["points"]
    assert (point["size"], point["control"], point["count"]) == (6, 4.4, 1100)


def test_stored_samples_are_listed_exported_repaired_and_deleted(drawn, store):
    first = spinperc(*SAMPLE, "--name", "=../a b", "--json")
    store.delete(next(key for key, _ in store.list("lattices") if key.endswith(".npz")))
    assert spinperc(*SAMPLE, "--name", "=../a b", "--json") == first
    (listed,) = spinperc("list", "--json")
    assert (listed["id"], listed["samples"], listed["finished"]) == (first["id"], 1100, True)
    spinperc("export", "=../a b", "--out", "out")
    with np.load("out/lattices/L6_T4.4.npz") as file:
        assert np.array_equal(file["spins"], drawn.spins)
    spinperc("delete", "=../a b")
    assert not list(store.list("lattices"))


def test_one_lattice_of_site_percolation():
    arguments = "sample", "--size", 4, "--probability", 0.5, "--count", 1
    assert spinperc(*arguments, "--json")["mean_energy"] is None
    assert "too few samples" in spinperc(*arguments, "--out", "a.npz")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--out", "mine.npz"), "exists already"),
        (("--out", "a.txt"), "must end in .npz or .npy"),
        (("--out", "missing/a.npz"), "no folder missing"),
        (("--out", "a.npz", "--name", "a"), "either --name"),
        (("--out", "a.npz", "--size", 512, "--count", 10**8), "do not fit in memory"),
        (("--name", " "), "--name must be"),
        (("--count", 0), "count must be"),
        (("--probability", 0.5), "either a temperature"),
    ],
)
def test_refusals_leave_nothing_behind(options, message):
    Path("mine.npz").write_text("mine")
    with pytest.raises(InputError, match=message):
        spinperc(*SAMPLE, *options)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
    assert spinperc("list", "--json") == []
