"""An import records what it is, and a study of it needs to say none of that."""

from pathlib import Path

import numpy as np
import pytest

import spinperc as api
from spinperc_clusters import labelling
from spinperc_core.clusters.bonds import Bonds
from spinperc_core.errors import InputError
from spinperc_core.store import catalog
from spinperc_core.store.datasets import open_dataset, read_lattices
from spinperc_core.threads import no_progress
from spinperc_flows.analysis.observables import tabulate
from spinperc_flows.analysis.wrapping import estimate_wrapping
from spinperc_flows.imports import as_imported
from spinperc_flows.orders import imported_orders, label_request
from spinperc_flows.study_file import load_study, study_toml
from tests.files.helpers import random_spins, spinperc

SPINS = random_spins(8, 6, 12)
LABELS = np.random.default_rng(0).integers(0, 3, SPINS.shape)
GREY = np.random.default_rng(0).random(SPINS.shape)
T = np.repeat([1.0, 2, 3, 4], 2)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(store, arrays, options, **fields):
    np.savez("a.npz", **arrays)
    api.import_lattices("a.npz", "mine", **{"shape": (6, 12)} | options)
    return as_imported(load_study({"imported": "mine", **fields}), store)


def labelled(store, study, order):
    request = label_request(study, order, order.imported)
    source = open_dataset(store, order.imported)
    return labelling.label(store, source, Bonds(), request.subject, request.mask, no_progress)


SYSTEMS = {
    "boxes": (
        {"s": SPINS, "T": T}, {},
        "imported spins 'mine' on a periodic square lattice", "T", True,
    ),
    "labels": (
        {"s": LABELS, "T": T, "bc": "open"}, {},
        "imported 3-state lattices 'mine' on a square lattice with open edges", "T", False,
    ),
    "Potts": (
        {"s": LABELS, "T": T}, {"hamiltonian": "potts", "lattice": "honeycomb"},
        "imported 3-state lattices 'mine' on a periodic honeycomb lattice", "T", True,
    ),
    "spin 1": (
        {"s": LABELS - 1, "D": T - 2, "T": 0.6}, {"control": "D", "states": 3},
        "imported 3-state lattices 'mine' on a periodic square lattice, at T = 0.6", "D", False,
    ),
    "field": (
        {"s": SPINS, "h": T - 1, "T": 2.0}, {"control": "h"},
        "imported spins 'mine' on a periodic square lattice, at T = 2", "H", False,
    ),
    "lattice gas": (
        {"s": SPINS > 0, "T": T}, {"zero": "empty", "boundary": "open"},
        "imported occupied sites 'mine' on a square lattice with open edges", "T", False,
    ),
    "grey": (
        {"s": GREY}, {"below": [0.2, 0.4, 0.6], "boundary": "open"},
        "imported grey images 'mine', with open edges", "level", False,
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    ("arrays", "options", "description", "symbol", "has_energy"), SYSTEMS.values(), ids=SYSTEMS
)
def test_a_study_takes_its_system_from_the_import(
    store, arrays, options, description, symbol, has_energy
):
    study = imported(store, arrays, options)
    assert (study.system.description, study.system.symbol) == (description, symbol)
    Path("study.toml").write_text(study_toml(study))
    assert as_imported(load_study("study.toml"), store) == study

    read = api.read_lattices("a.npz", shape=(6, 12), **options)
    order = imported_orders(study, store)[0]
    result = labelled(store, study, order)
    own = read.lattices[read.control == order.control]
    expected = api.largest_cluster(own, of="largest-up" if read.subject == "up" else "largest")
    masks = open_dataset(store, result.masks)  # what the learners get
    assert masks.geometry == study.system.geometry(order.size) == own.geometry
    found, _ = read_lattices(store, masks, masks.shards[0])
    np.testing.assert_array_equal(found.mask(), expected.mask)
    table = tabulate(study, {order.size: {order.control: result.observables}})
    assert ("energy" in table) == has_energy

    before = catalog.open_import(store, "mine")
    spinperc("export", "mine", "--out", "out")
    spinperc("delete", "mine")
    assert api.import_lattices(Path("out/lattices").iterdir(), "mine") == before


@pytest.mark.parametrize(("side", "ordered_at_high"), [("below", True), ("above", False)])
def test_the_data_tells_on_which_side_clusters_are_large(store, side, ordered_at_high):
    study = imported(store, {"s": GREY}, {side: "0.2:0.8:0.2", "boundary": "open"})
    assert study.system.ordered_at_high == ordered_at_high


@pytest.mark.parametrize(
    ("arrays", "options", "fields", "message"),
    [
        ({"s": GREY}, {"above": 0.5}, {}, "--boundary open or --boundary periodic"),
        ({"s": SPINS > 0, "age": T}, {"control": "age"}, {}, "--zero empty or --zero state"),
        ({"s": SPINS, "T": T}, {}, {"boundary": "open"}, "^boundary: .* data has 'periodic'"),
        ({"s": LABELS, "T": T}, {}, {"clusters": "fk"}, "^clusters: "),
    ],
)
def test_what_is_unsaid_or_contradicted_is_refused(store, arrays, options, fields, message):
    with pytest.raises(InputError, match=message):
        imported_orders(imported(store, arrays, options, **fields), store)


def test_white_noise_percolates_at_the_site_threshold_with_errors_of_its_images(store):
    """All levels share the images, so more levels must not shrink the statistical error."""
    np.save("noise.npy", np.random.default_rng(0).random((1024, 1024), np.float32))
    found = {}
    for step in (0.024, 0.008):
        options = {"size": 1024, "tiles": (8, 16, 32), "below": f"0.48:0.72:{step}"}
        api.import_lattices("noise.npy", str(step), **options)
        study = as_imported(load_study({"imported": str(step), "measure_only": True}), store)
        curves = {size: {} for size in options["tiles"]}
        for order in imported_orders(study, store):
            curves[order.size][order.control] = labelled(store, study, order).observables
        found[step] = estimate_wrapping(study, tabulate(study, curves)).threshold
        assert abs(found[step].value - 0.592746) < 3 * found[step].total < 0.06
    assert found[0.008].error > 0.8 * found[0.024].error  # independent levels would give 1/√3
