"""An import that is not our ferromagnet has its clusters, and no energy or FK bonds."""

from pathlib import Path

import numpy as np
import pytest

from spinperc_clusters import labelling, reweighting
from spinperc_core.clusters.bonds import Bonds
from spinperc_core.errors import InputError
from spinperc_core.store import catalog, open_store
from spinperc_core.store.datasets import open_dataset, read_shard
from spinperc_core.threads import no_progress
from spinperc_flows.analysis.observables import tabulate
from spinperc_flows.imports import as_imported
from spinperc_flows.orders import imported_orders
from spinperc_flows.study import Study
from tests.files.helpers import spinperc, write_mcising

NEEL = np.tile(np.int8([[1, -1], [-1, 1]]), (32, 3, 3))


@pytest.fixture(autouse=True)
def imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, temperature, j1 in (("anti", 1.5, -1.0), ("ferro", 2.5, 1.0)):
        spinperc("import", write_mcising(Path(name), {temperature: NEEL}, j1=j1), "--name", name)


def study(*names, **fields):
    off = {"enabled": False}
    return as_imported(Study(imported=list(names), pca=off, dann=off, **fields), open_store())


def labelled(store, name):
    (order,) = imported_orders(study(name), store)
    return labelling.label(
        store, open_dataset(store, order.imported), Bonds(), "all", "", no_progress
    )


def test_a_study_has_clusters_and_no_energy(store):
    for name, has_energy in (("ferro", True), ("anti", False)):
        result = labelled(store, name)
        assert result.observables.mean("cluster_count") == 36
        table = tabulate(study(name), {6: {1.5: result.observables}})
        assert ("energy" in table) == ("specific_heat" in table) == has_energy
        census = open_dataset(store, result.census)
        assert ("e" in read_shard(store, census, census.shards[0])) == has_energy
    with pytest.raises(InputError, match="j1 = -1, and so no energy"):
        reweighting.estimate(store, [(census, 1.5)], "all", [1.5], no_progress)


def test_bonds_are_refused_by_name(store):
    for fields in ({"clusters": "fk"}, {"bond_probability": 0.5}):
        assert imported_orders(study("ferro", **fields), store)
        with pytest.raises(InputError, match="'anti' has j1 = -1, and Fortuin–Kasteleyn"):
            imported_orders(study("anti", **fields), store)
    assert spinperc("clusters", "anti", "--json")["count"] == [36] * 32
    with pytest.raises(InputError, match=r"j1 = -1, and Fortuin–Kasteleyn.*--ignore j1"):
        spinperc("clusters", "anti", "--bond-probability", 0.5)
    spinperc("clusters", "anti", "--bond-probability", 0.5, "--ignore", "j1")


def test_different_couplings_are_not_mixed(store):
    with pytest.raises(InputError, match="import them separately"):
        spinperc("import", "anti", "ferro", "--name", "both")
    with pytest.raises(InputError, match="different couplings"):
        imported_orders(study("anti", "ferro"), store)


@pytest.mark.parametrize("form", ["npz", "hdf5"])
def test_the_couplings_survive_an_export(store, form):
    spinperc("export", "anti", "--out", "out", "--format", form)
    assert "j1 = -1" in spinperc("import", *Path("out/lattices").iterdir(), "--name", "again")
    assert catalog.open_import(store, "again")[0].couplings == "j1 = -1"


def test_two_potts_states_are_not_imported_as_the_ising_model(store):
    point = "--size", 8, "--dim", 2, "--temperature", 1, "--count", 64
    spinperc("sample", "--model", "potts", "--q", 2, *point, "--out", "potts.npz")
    spinperc("import", "potts.npz", "--name", "potts")
    assert study("potts").system.model.title == "2-state Potts model"
    energy = labelled(store, "potts").observables.mean("e")
    assert energy == pytest.approx(np.load("potts.npz")["energy"].mean())
