import zipfile

import grpc
import numpy as np
import pytest
from sklearn.decomposition import PCA

from spinperc_core.rpc.client import call_metadata, result_of
from spinperc_core.rpc.messages import blocks_from_message
from spinperc_core.store.datasets import open_dataset, read_shard
from spinperc_core.v1 import pca_pb2, pca_pb2_grpc
from spinperc_pca.service import register
from tests.clusters.stored import put_lattices

SPINS = np.random.default_rng(0).random((3, 128, 5, 5, 5)) < np.reshape(
    [0.2, 0.8, 0.4], (3, 1, 1, 1, 1)
)


@pytest.fixture
def datasets(store):
    return [put_lattices(store, f"p{i}", spins, rows=50) for i, spins in enumerate(SPINS)]


@pytest.fixture
def decompose(start_service, settings, datasets):
    stub = pca_pb2_grpc.PcaStub(start_service(register))

    def call(**fields):
        keys = [dataset.key for dataset in datasets]
        request = pca_pb2.DecomposeRequest(**{"fit": keys[:2], "transform": keys[2:], **fields})
        return result_of(stub.Decompose(request, metadata=call_metadata(settings)))

    return call


@pytest.mark.parametrize("solver", ["", "full"])
def test_projections_are_scikit_learns(store, decompose, solver):
    result = decompose(components=2, solver=solver)
    rows = SPINS.reshape(3, 128, -1).astype(float)
    reference = PCA(2, svd_solver="full").fit(np.concatenate(rows[:2]))
    np.testing.assert_allclose(result.explained_variance_ratio, reference.explained_variance_ratio_)
    for data, message in zip(rows, result.projections, strict=True):
        k1, k2 = (reference.transform(data) * np.sign(reference.components_.sum(axis=1))).T
        expected = {"k1": k1, "k2": k2, "k1_abs": abs(k1), "population": data.sum(axis=1)}
        blocks = blocks_from_message(message)
        assert set(blocks.sums) == set(expected)
        for name, values in expected.items():
            np.testing.assert_allclose(blocks.sums[name], values[:64] + values[64:], atol=1e-5)
    stored = open_dataset(store, result.model)
    np.testing.assert_allclose(read_shard(store, stored, stored.shards[0])["mean"], reference.mean_)


def test_results_and_models_are_reused(store, decompose, datasets):
    first = decompose()
    for dataset in datasets:
        store.delete(dataset.shards[0].key)
    assert decompose() == first
    put_lattices(store, "p0", SPINS[0], rows=50)
    put_lattices(store, "p1", SPINS[1], rows=50)
    assert decompose(transform=[]).projections == first.projections[:2]
    assert len(list(store.list("pca"))) == 5  # one model; two projections with their manifests


def test_a_pca_stored_with_the_stray_array_of_old_numpy_opens(store, decompose, monkeypatch):
    savez = np.savez

    def old_savez(file, **arrays):
        savez(file, **arrays)
        with zipfile.ZipFile(file, "a") as archive, archive.open("allow_pickle.npy", "w") as stray:
            np.save(stray, False)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", old_savez)
        first = decompose()
    assert decompose() == first
    assert decompose(transform=[]).projections == first.projections[:2]  # from the stored model


@pytest.mark.parametrize("shard", [0, 1])
def test_damage_is_remade(store, decompose, shard):
    first = decompose()
    store.put(open_dataset(store, first.model).shards[shard].key, b"torn")
    assert decompose() == first


def test_bad_requests_are_refused(store, decompose):
    other = put_lattices(store, "other", np.ones((3, 4, 4), bool))
    for fields, message in (
        ({"fit": []}, "needs a data set"),
        ({"transform": [other.key]}, "same size"),
        ({"solver": "arpack"}, "solver must be"),
        ({"components": 65}, "components must be"),
    ):
        with pytest.raises(grpc.RpcError, match=message) as failure:
            decompose(**fields)
        assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT
