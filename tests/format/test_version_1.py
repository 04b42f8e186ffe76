"""What version 0.1.0 stored opens whole. Never remake v1.zip: it stands for users' stores.

It holds a store with an import, a sample and a study, and beside it what they were when written.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import spinperc
from spinperc.api.store import list_entries
from spinperc.files.exporting import export
from spinperc_core.lattice import pack
from spinperc_core.rpc.client import call_metadata
from spinperc_core.store import catalog
from spinperc_core.store.datasets import open_dataset, verify
from spinperc_core.v1 import sampler_pb2_grpc
from spinperc_dann.models import Library
from spinperc_dann.registry import find_version
from spinperc_flows.orders import sample_request, scan_orders
from spinperc_flows.study import Study
from spinperc_flows.study_file import load_study
from spinperc_sampler import service, storage

ROUNDING = 1e-3  # in a probability: filters of version 1 are rounded to 16 bits when they serve


@pytest.fixture
def expected(home):
    with zipfile.ZipFile(Path(__file__).with_name("v1.zip")) as archive:
        archive.extractall(home)
    return np.load(home / "expected.npz")


def test_every_entry_and_object_is_whole(expected, store):
    listed = [(entry.kind, entry.name, entry.samples) for entry in list_entries(store)]
    assert listed == [("import", "mine", 64), ("sample", "warm", 32), ("study", "old", 1152)]
    for entry in catalog.entries(store):
        for key in entry.datasets:
            verify(store, open_dataset(store, key))


@pytest.mark.parametrize("name", ["mine", "warm"])
def test_lattices_come_back_as_they_went_in(expected, store, tmp_path, name):
    export(store, name, tmp_path / "out", ["lattices"], "npz")
    (path,) = tmp_path.glob("out/lattices/*.npz")
    assert np.array_equal(np.load(path)["spins"], expected[name])


def test_the_studys_model_predicts_as_it_did(expected):
    found = spinperc.classify(expected["classified"], model="old").probability
    assert np.ptp(found) > 0.5
    assert np.allclose(found, expected["probability"], atol=ROUNDING)


def test_the_studys_model_gives_no_phase_to_the_unlike_and_serves_without_its_data(expected, store):
    shape = expected["classified"][:1].shape
    chequered = pack(np.indices(shape).sum(axis=0) % 2)
    assert np.isnan(spinperc.classify(chequered, model="old").probability).all()
    for key, _ in list(store.list("masks")):
        store.delete(key)
    model = Library(store).model(find_version(store, "old"), chequered.geometry.shape)
    found, _ = model.classify(pack(expected["classified"]), mask=False)
    assert np.allclose(found, expected["probability"], atol=ROUNDING)


def test_the_studys_report_and_observables_open(expected, store, tmp_path):
    out = tmp_path / "out"
    export(store, "old", out, ["report", "observables"], "npz")
    results = spinperc.load(out)
    assert results.estimates.pca.threshold.value == expected["pca"]
    assert repr(results).startswith("No answer: these results predate")
    energy = results.observables.query("size == 8 and control == 4.4").energy.item()
    assert energy == pytest.approx(expected["energy"].mean())
    assert "<img" in results._repr_html_()
    assert spinperc.compare([out]).axes[0].get_xlabel() == "T"
    with pytest.raises(spinperc.InputError, match=r"run its study\.toml again"):
        results.refit()
    assert (
        load_study(out / "study.toml").sizes
        == json.loads((out / "results.json").read_text())["study"]["sizes"]
    )
    table = np.genfromtxt(out / "observables/L8_T4.4.csv", delimiter=",", names=True)
    assert np.allclose(table["e"], expected["energy"])


def test_its_sampled_lattices_are_reused_and_are_those_that_would_be_drawn(
    expected, store, settings, start_service, monkeypatch
):
    study = Study(**catalog.entries(store)[-1].details["study"])
    warm = catalog.entries(store)[1].details
    again = spinperc.sample(warm["size"], warm["temperature"], 32, warm["seed"], dim=warm["dim"])
    assert np.array_equal(again.spins, expected["warm"])

    def draw_group(*_):
        raise AssertionError("it was drawn again")
        yield

    monkeypatch.setattr(storage, "draw_group", draw_group)
    sampler = sampler_pb2_grpc.SamplerStub(start_service(service.register))
    for order in scan_orders(study):
        *_, last = sampler.Sample(sample_request(study, order), metadata=call_metadata(settings))
        assert last.result.dataset in catalog.entries(store)[-1].datasets
