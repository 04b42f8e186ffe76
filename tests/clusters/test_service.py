import grpc
import numpy as np
import pytest

import spinperc
from spinperc_clusters import labelling
from spinperc_core.rpc.messages import blocks_from_message
from spinperc_core.store.datasets import open_dataset, read_lattices, read_shard
from tests.clusters.stored import put_lattices

SPINS = np.random.default_rng(0).random((100, 6, 6, 6)) < 0.35


@pytest.fixture
def measured(monkeypatch):
    """The number of lattices in each batch that the service has labelled."""
    counts, take_census = [], labelling.take_census

    def counting(lattices, *arguments):
        counts.append(len(lattices))
        return take_census(lattices, *arguments)

    monkeypatch.setattr(labelling, "take_census", counting)
    return counts


def column(store, key, name):
    dataset = open_dataset(store, key)
    return np.concatenate([read_shard(store, dataset, shard)[name] for shard in dataset.shards])


@pytest.mark.parametrize("subject", ["all", "minority", "majority", "up"])
def test_observables_are_those_of_the_lattices(store, label, subject):
    result = label(put_lattices(store, "a", SPINS, rows=32, field=0.5), subject=subject)
    chosen = spinperc.find_clusters(SPINS, subject=subject)
    everything = spinperc.find_clusters(SPINS, subject="up" if subject == "up" else "all")
    s = 2.0 * SPINS - 1
    m = s.mean(axis=(1, 2, 3))
    e = -sum(s * np.roll(s, 1, axis) for axis in (1, 2, 3)).mean(axis=(1, 2, 3)) - 0.5 * m
    expected = {
        **{"e": e, "e2": e**2, "m": m, "m_abs": abs(m), "m2": m**2, "m4": m**4},
        **{"e3": e**3, "e4": e**4, "winding_rank": chosen.winding_rank},
        **{"s_max": everything.largest_size, "cluster_count": everything.count},
        **{"largest": chosen.largest_size, "second": chosen.second_size},
        **{"mean_size": chosen.mean_size, "wrap_axis": chosen.wraps.mean(axis=1)},
        **{"wrap_any": chosen.wraps.any(axis=1), "wrap_all": chosen.wraps.all(axis=1)},
    }
    blocks = blocks_from_message(result.observables)
    assert set(blocks.sums) == set(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(blocks.sums[name], np.bincount(np.arange(100) % 64, values))
    sizes = blocks_from_message(result.size_distribution)
    assert [sizes.sums[f"size_{k}"].sum() for k in range(8)] == [*chosen.size_distribution.sum(0)]
    assert not result.masks


def test_masks_are_stored(store, label):
    source = put_lattices(store, "a", SPINS)
    masks = open_dataset(store, label(source, mask="largest-minority").masks)
    expected = spinperc.largest_cluster(SPINS, of="largest-minority").mask
    np.testing.assert_array_equal(read_lattices(store, masks, masks.shards[0])[0].mask(), expected)
    assert masks.parameters["source"] == source.key


def test_equal_shards_get_independent_bonds_which_masks_and_census_share(store, label):
    source = put_lattices(store, "a", np.ones((128, 6, 6, 6), bool), rows=64)
    assert source.shards[0].sha256 == source.shards[1].sha256
    largest = column(store, label(source, bond_probability=0.25).census, "up_largest")
    assert (largest[:64] != largest[64:]).mean() > 0.8
    words = column(store, label(source, bond_probability=0.25, mask="largest").masks, "words")
    np.testing.assert_array_equal(np.bitwise_count(words).sum(axis=1), largest)


def test_shards_side_by_side_give_what_they_give_in_turn(store, label, monkeypatch):
    source, found = put_lattices(store, "a", SPINS, rows=8), []
    for threads in (1, len(source.shards)):
        monkeypatch.setattr(labelling, "thread_count", lambda threads=threads: threads)
        result = label(source, bond_probability=0.5, mask="largest")
        made = [key for folder in ("census", "masks") for key, _ in store.list(folder)]
        found.append((result, {key: store.get(key) for key in made}))
        for key in made:
            store.delete(key)
    assert found[0] == found[1]
    assert len(made) == 2 * (len(source.shards) + 1)


def test_only_new_shards_are_labelled(store, label, measured):
    label(put_lattices(store, "a", SPINS[:64], rows=32), mask="largest")
    source = put_lattices(store, "a", SPINS, rows=32)
    first = label(source, mask="largest")
    assert label(source, mask="largest", bond_probability=1) == first
    store.delete(first.census)  # as if killed before publishing
    assert label(source, mask="largest") == first
    assert sorted(measured) == [4, 32, 32, 32]


def test_a_call_killed_between_its_manifests_writes_only_the_second(store, label, monkeypatch):
    source, written = put_lattices(store, "a", SPINS, rows=32, field=0.5), []
    first = label(source, mask="largest")
    store.delete(first.masks)
    monkeypatch.setattr(type(store), "put", lambda self, key, data: written.append(key))
    assert label(source, mask="largest") == first
    assert written == [first.masks]


def test_damage_is_remade(store, label, measured):
    source = put_lattices(store, "a", SPINS, rows=32)
    first = label(source)
    shards = open_dataset(store, first.census).shards
    store.put(shards[0].key, store.get(shards[1].key))
    store.put(shards[2].key, store.get(shards[2].key)[:-9])
    measured.clear()
    assert label(source) == first
    assert measured == [32, 32]


@pytest.mark.parametrize("transient", [False, True])
def test_only_transient_lattices_are_removed(store, label, transient):
    source = put_lattices(store, "a", SPINS, rows=32, transient=transient)
    first = label(source)
    assert len(list(store.list("given"))) == (1 if transient else 5)
    assert label(source) == first
    assert label(source, subject="minority").census == first.census


def test_an_import_is_followed_when_changed_and_named_when_damaged(store, label):
    first = label(put_lattices(store, "a", SPINS, imported="mine"))
    source = put_lattices(store, "a", ~SPINS, imported="mine")
    assert label(source).census != first.census
    store.delete(source.shards[0].key)
    with pytest.raises(grpc.RpcError, match="'mine' is damaged"):
        label(source, mask="largest")


@pytest.mark.parametrize(
    "fields",
    [{"subject": "x"}, {"mask": "x"}, {"bond_probability": 1.5}, {"bond_probability": np.nan}],
)
def test_bad_requests_name_the_field(store, label, fields):
    with pytest.raises(grpc.RpcError, match=f"{next(iter(fields))} must be") as failure:
        label(put_lattices(store, "a", SPINS), **fields)
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT
