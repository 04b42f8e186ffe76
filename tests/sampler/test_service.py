"""The Sampler service over gRPC, and what it leaves in the store."""

import threading

import grpc
import numpy as np
import pytest

import spinperc
from spinperc_core.errors import CancelledError, DamagedError
from spinperc_core.rpc.client import call_metadata, result_of
from spinperc_core.store import datasets
from spinperc_core.store.folder import FolderStore
from spinperc_core.v1 import sampler_pb2, sampler_pb2_grpc
from spinperc_sampler import service, storage


@pytest.fixture
def call(start_service, settings):
    stub = sampler_pb2_grpc.SamplerStub(start_service(service.register))

    def call(**fields):
        model = {} if "site" in fields else {"ising": {"temperature": 4.4}}
        request = sampler_pb2.SampleRequest(**{**model, "size": 6, "seed": 1, **fields})
        return stub.Sample(request, metadata=call_metadata(settings))

    return call


@pytest.fixture
def written(monkeypatch):
    """The keys of the shards that are put in the store."""
    keys, put = [], FolderStore.put

    def spy(self, key, data):
        keys.extend([key] * key.endswith(".npz"))
        put(self, key, data)

    monkeypatch.setattr(FolderStore, "put", spy)
    return keys


def column(store, result, name="words"):
    dataset = datasets.open_dataset(store, result.dataset)
    return np.concatenate([datasets.read_shard(store, dataset, s)[name] for s in dataset.shards])


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({}, {"temperature": 4.4}),
        (
            {"ising": {"temperature": 2.5, "field": -0.1}, "dim": 2, "algorithm": "wolff"},
            {"temperature": 2.5, "field": -0.1, "dim": 2, "algorithm": "wolff"},
        ),
        ({"site": {"probability": 0.3}}, {"probability": 0.3}),
    ],
)
def test_gives_what_the_python_api_gives(call, store, fields, arguments):
    reports = []
    result = result_of(call(count=2100, **fields), lambda *report: reports.append(report))
    drawn = spinperc.sample(6, count=2100, **arguments)
    assert np.array_equal(column(store, result), drawn.lattices.words)
    for name in ("energy", "magnetization", "chain"):
        assert np.array_equal(column(store, result, name), getattr(drawn, name))
    assert result.diagnostics == sampler_pb2.Diagnostics(**vars(drawn.diagnostics))
    assert (len(reports), reports[-1]) == (3, (2100, 2100))
    assert reports == sorted(reports)


def test_finished_shards_are_not_made_again(call, store, written):
    first = result_of(call(count=2048))
    assert result_of(call(count=2048)) == first
    assert len(written) == 2
    longer = result_of(call(count=3072))
    continued = result_of(call(count=1024, first=2048))
    assert len(written) == 3
    parts = column(store, first), column(store, continued)
    assert np.array_equal(column(store, longer), np.concatenate(parts))


@pytest.mark.parametrize("damage", [lambda data: data[:-40], lambda data: data[:200] + data[201:]])
def test_a_damaged_shard_in_mid_group_is_remade_alone(call, store, written, monkeypatch, damage):
    monkeypatch.setattr(datasets, "SHARD_BYTES", 256 * 4 * 8)
    result = result_of(call(count=1024))
    words, victim = column(store, result), written[2]
    for noticed_by_a_reader in (True, False):
        store.put(victim, damage(store.get(victim)))
        if noticed_by_a_reader:
            with pytest.raises(DamagedError):
                column(store, result)
        else:  # as after a kill, with no manifest yet
            store.delete(result.dataset)
        written.clear()
        assert result_of(call(count=1024)) == result
        assert written == [victim]
        assert np.array_equal(column(store, result), words)


def test_transient_lattices_are_the_same_under_other_keys(call, store, written):
    kept, transient = (result_of(call(count=10, transient=each)) for each in (False, True))
    assert len(set(written)) == 2
    assert np.array_equal(column(store, kept), column(store, transient))
    assert not kept.diagnostics.HasField("tau_energy")


@pytest.mark.parametrize("algorithm", ["metropolis", "wolff", "swendsen-wang"])
def test_cancelling_stops_the_chains(call, store, monkeypatch, algorithm):
    started, stopped, draw_group = threading.Event(), threading.Event(), storage.draw_group

    def watched(*arguments):
        started.set()
        try:
            yield from draw_group(*arguments)
        except CancelledError:
            stopped.set()
            raise

    spinperc.sample(2, 4.4, 1, algorithm=algorithm)  # compiles
    monkeypatch.setattr(storage, "draw_group", watched)
    responses = call(size=96, count=1024, ising={"temperature": 4.5115}, algorithm=algorithm)
    assert started.wait(30)
    assert not stopped.wait(0.2)
    responses.cancel()
    assert stopped.wait(2)
    assert not list(store.list("lattices"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"site": None}, "give one of"),
        ({"ising": {}}, "temperature must be above 0"),
        ({"size": 1 << 31}, "size must be from 2"),
        ({"count": 1 << 63}, "count must be"),
        ({"first": 5}, "first must be a multiple"),
        ({"first": 1 << 40}, "first must be a multiple"),
        ({"algorithm": "wolff", "device": "cuda"}, "only on the CPU"),
    ],
)
def test_bad_requests_are_invalid_arguments(call, fields, message):
    with pytest.raises(grpc.RpcError) as failure:
        result_of(call(**{"count": 1, **fields}))
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert message in failure.value.details()
