"""What a file says of its field, couplings, lattice and time is never dropped in silence."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from spinperc.files.lattices import read_batches
from spinperc.files.reading import Reading
from spinperc_core.errors import InputError
from tests.files.helpers import random_spins, read, spinperc, write_mcising

SPINS = random_spins(50, 5, 5)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def arrays(**named):
    np.savez("a.npz", spins=SPINS, **named)
    return Path("a.npz")


def attributes(group="/", **named):
    with h5py.File("a.h5", "w") as file:
        file["run/spins"] = SPINS
        file.require_group(group).attrs.update(named)
    return Path("a.h5")


def group_attributes(**named):
    return attributes("parameters", **named)


def group_arrays(**named):
    with h5py.File(attributes(), "a") as file:
        file.create_group("run/params").update(named)
    return Path("a.h5")


def comment(**named):
    header = ", ".join(f"{name} = {value}" for name, value in named.items())
    np.savetxt("a.txt", SPINS.reshape(-1, 5), "%d", header=f"T/J = 2.5, {header}")
    return Path("a.txt")


def columns(**named):
    table = np.column_stack([*(np.resize(v, 50) for v in named.values()), SPINS.reshape(50, -1)])
    header = ",".join([*named, *(f"s{i}" for i in range(25))])
    np.savetxt("a.csv", table, "%g", ",", header=header, comments="")
    return Path("a.csv")


PLACES = [arrays, attributes, group_attributes, group_arrays, comment, columns]


def batch_of(path, **options):
    (batch,) = read_batches([path], Reading(dim=2, **options))
    np.testing.assert_array_equal(batch.lattices.spins(), SPINS)
    return batch


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", ["h", "H", "B", "h_ext", "external_field", "Field"])
def test_the_field_by_any_name(place, name):
    path = place(**{name: np.float32(0.25)})
    assert batch_of(path).about.field == batch_of(path, field=0.25).about.field == 0.25
    with pytest.raises(InputError, match=rf"--field is 0.1 and {name} is 0.25; --ignore"):
        batch_of(path, field=0.1)
    assert batch_of(path, field=0.1, ignore=f"other, {name}").about.field == 0.1


def test_what_is_not_a_field():
    assert batch_of(arrays(h=5, w=5)).about.field == 0
    np.savez("a.npz", field=SPINS)
    assert not batch_of(Path("a.npz")).about.doubt


@pytest.mark.parametrize("place", PLACES)
def test_couplings_that_are_not_ours(place):
    assert not batch_of(place(J=1, j2=0)).about.couplings
    assert batch_of(place(J=-1, j2=0.5)).about.couplings == {"J": "J = -1", "j2": "j2 = 0.5"}
    assert batch_of(place(Jx=1, Jy=2)).about.couplings == {"Jy": "Jy = 2"}


def test_random_couplings_and_those_of_mcising():
    glass = arrays(J=random_spins(2, 5, 5))
    assert batch_of(glass, key="spins").about.couplings == {"J": "a varying J"}
    assert not batch_of(write_mcising(Path("m.h5"), {2.0: SPINS})).about.couplings
    for name, value in (("j1", -1), ("j1", 2), ("j2", -0.5), ("j3", 0.1)):
        path = write_mcising(Path("m.h5"), {2.0: SPINS}, **{name: value})
        assert batch_of(path).about.couplings == {name: f"{name} = {value}"}


@pytest.mark.parametrize("place", PLACES[:-1])
def test_open_edges_are_taken_and_other_lattices_need_the_users_word(place):
    assert batch_of(place(lattice="square", bc="periodic", pbc=True)).lattices.geometry.is_plain
    for name, value in (("bc", "open"), ("periodic", False), ("boundary", "Free")):
        path = place(**{name: value})
        assert batch_of(path).lattices.geometry.boundary == "open"
        assert batch_of(path, ignore=name).lattices.geometry.is_plain
    with pytest.raises(InputError, match=r"bc = helical, .* --boundary open"):
        batch_of(place(bc="helical"))
    path = place(lattice_type="Triangular")
    with pytest.raises(InputError, match=r"lattice_type = Triangular; give --lattice .* --ignore"):
        batch_of(path)
    assert batch_of(path, ignore="lattice_type").lattices.geometry.is_plain
    assert batch_of(path, lattice="triangular").lattices.geometry.lattice == "triangular"


def test_edges_that_differ_by_axis_are_refused():
    with pytest.raises(InputError, match="either all periodic or all open"):
        batch_of(arrays(pbc=[True, False]))


@pytest.mark.parametrize("place", [arrays, columns])
def test_t_is_the_temperature_only_if_the_user_says_so(place):
    t = [2.0, 3.0] * 25
    assert read(place(t=t, T=1.5))[1] == [1.5] * 50
    path = place(t=t)
    assert read(path, temperature_key="t")[1] == t
    assert not batch_of(path, temperature=1.5).about.doubt
    with pytest.raises(InputError, match=r"no .*'T'"):
        read(path, temperature_key="T")
    for command in (["clusters"], ["import", "--name", "mine"]):
        with pytest.raises(InputError, match=r"--temperature-key t, .* --ignore t"):
            spinperc(*command, path)
    assert "means" in spinperc("clusters", path, "--ignore", "t")
    assert spinperc("clusters", path, "--json")["control"] == [None] * 50


def test_lattices_at_several_fields_are_not_pooled():
    path = arrays(T=2.0, h=[0.1, 0.2] * 25)
    for command in (["clusters"], ["import", "--name", "mine"]):
        with pytest.raises(InputError, match=r"h takes several values.*--ignore h"):
            spinperc(*command, path)
        spinperc(*command, path, "--ignore", "h")
    Path("a.txt").write_text("# h = 0.1\n1 1 1 1\n# h = 0.2\n1 1 1 1\n")
    assert "several" in next(read_batches([Path("a.txt")], Reading())).about.doubt
