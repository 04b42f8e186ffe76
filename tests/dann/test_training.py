import functools
import threading

import grpc
import numpy as np
import pytest

import spinperc
from spinperc_core import threads
from spinperc_core.errors import CancelledError
from spinperc_core.lattice import pack
from spinperc_core.rpc.client import call_metadata, result_of
from spinperc_core.rpc.messages import blocks_from_message
from spinperc_core.store.datasets import open_dataset
from spinperc_core.v1 import dann_pb2, dann_pb2_grpc
from spinperc_dann import ranges as rule
from spinperc_dann import scan as scans
from spinperc_dann.ensemble import train_ensemble
from spinperc_dann.learner import Learner, Recipe
from spinperc_dann.models import Library
from spinperc_dann.ranges import Ranges
from spinperc_dann.registry import find_version
from spinperc_dann.scan import open_scan
from spinperc_dann.service import register
from spinperc_dann.walk import CHOSEN, FIRST_REFUSAL, LAXER, LOWER, UPPER, Verdict, walk
from tests.dann.helpers import CONTROLS, step_at, store_points

SMALL = {"members": 2, "steps": 60, "batch_size": 32}
FIXED = Recipe(ranges=Ranges(1.6, 2.4), **SMALL)


@pytest.fixture
def train(start_service, settings):
    stub = dann_pb2_grpc.DannStub(start_service(register))

    def call(points, **fields):
        points = [{"control": control, "dataset": key} for control, key in points]
        request = dann_pb2.TrainRequest(points=points, **{**SMALL, **fields})
        return result_of(stub.Train(request, metadata=call_metadata(settings)))

    call.stub = stub
    return call


@pytest.mark.parametrize(("centre", "at_high"), [(1.7, False), (2.3, True)])
@pytest.mark.slow
def test_search_finds_a_known_transition(store, train, settings, centre, at_high):
    falling = step_at(centre)
    points = store_points(store, (lambda c: 1 - falling(c)) if at_high else falling)
    result = train(points[::-1], input="largest-up", ordered_at_high=at_high, steps=120)
    assert centre - 0.3 < result.ensemble.ranges.low < centre < result.ensemble.ranges.high
    assert len({each.choice for each in result.alternatives}) == 5
    assert result.without_adversary.ranges == result.ensemble.ranges
    assert result.without_adversary.outputs != result.ensemble.outputs
    outputs = [blocks_from_message(each) for each in result.ensemble.outputs][::-1]
    assert all(np.count_nonzero(each.counts) == 16 for each in outputs)
    curve = np.array([(each.mean("p0") + each.mean("p1")) / 2 for each in outputs])
    rising = curve if at_high else 1 - curve
    assert rising[0] < 0.05 < 0.95 < rising[-1]
    crossing = np.interp(0.5, np.maximum.accumulate(rising), CONTROLS)
    assert crossing == pytest.approx(centre, abs=0.05)  # half a step; the two centres are 0.6 apart

    request = dann_pb2.PublishRequest(name="known", models=[result.model])
    assert result_of(train.stub.Publish(request, metadata=call_metadata(settings))).version == 1
    spins = np.random.default_rng(0).random((2, 10, 10)) < np.array([0.85, 0.15])[:, None, None]
    assert spinperc.classify(spins, "known", mask=True).probability.round().tolist() == [1, 0]
    for _, key in points:  # the model remembers what it was trained on
        store.delete(key)
    chequered = np.indices((1, 10, 10)).sum(axis=0) % 2
    model = Library(store).model(find_version(store, "known"), (10, 10))
    assert np.isnan(model.classify(pack(chequered), mask=True)).all()


def test_in_the_papers_search_each_member_finds_its_own_ranges(store, train):
    points = store_points(store, step_at(1.7), size=20)
    result = train(points, input="largest-up", search="paper", steps=200, reversal=0)
    assert [each.choice for each in result.alternatives] == [FIRST_REFUSAL, LAXER]
    rules = result.alternatives[0], result.ensemble, result.alternatives[1]
    for early, chosen, late in zip(*(each.member_ranges for each in rules), strict=True):
        assert early.low <= chosen.low <= late.low < late.high <= chosen.high <= early.high
        assert 1.3 <= chosen.low < chosen.high <= 2.1  # within two widths of the step
    assert result.without_adversary.outputs == result.ensemble.outputs  # it had none


@pytest.mark.parametrize("side", [LOWER, UPPER])
def test_the_papers_search_moves_one_bound_at_a_time_towards_the_crossing(side):
    controls, tried = np.arange(101.0), []

    def trial(ranges):
        """A bound 5 from the transition at 30 is labelled rightly at 99%, and one 3 off at 95%."""
        tried.append(ranges)
        distance = min(30 - ranges.low, ranges.high - 30)
        return Verdict(np.interp(distance, [0, 3, 5, 9], [0.5, 0.951, 0.991, 1]), 30)

    ends = walk(controls, side, functools.cache(trial))
    assert (ends[CHOSEN], ends[LAXER]) == ((25, 35), (27, 33))
    assert ends[FIRST_REFUSAL].reach > 5
    assert tried[1] == ((15, 100), (0, 65))[side]
    for i, ranges in enumerate(tried[1:], 1):
        assert any(ranges.low == old.low or ranges.high == old.high for old in tried[:i])
    assert not walk(controls, side, lambda ranges: Verdict(0.6, 30))


@pytest.mark.parametrize(
    ("density", "fields", "reason"),
    [
        (lambda c: 0.5, {}, "two ends"),
        (lambda c: 0.5, {"search": "paper"}, "two ends"),
        (lambda c: 0.5, {"ranges": {"low": 1.5, "high": 2.5}}, "held-out"),
        (lambda c: 0.9 * np.exp(1 - c), {"steps": 120}, "no transition"),
    ],
)
def test_nothing_to_learn_gives_a_reason(store, train, density, fields, reason):
    result = train(store_points(store, density), **fields)
    assert reason in result.reason
    assert not result.model


def test_bad_requests_name_the_field(store, train):
    points = store_points(store, step_at(2), CONTROLS[:3])
    tiny = store_points(store, step_at(2), CONTROLS[:3], size=4, label="tiny")
    for given, fields, word in [
        (points[:1], {}, "points"),
        (points * 2, {}, "points"),
        (points[:2] + tiny[2:], {}, "one size"),
        (tiny, {}, "sizes from 5"),
        (points, {"input": "biggest"}, "input"),
        (points, {"search": "best"}, "search"),
        (points, {"members": 1}, "members"),
        (points, {"reversal": float("nan")}, "reversal"),
        (points, {"ranges": {"low": 1.2, "high": 1.1}}, "ranges"),
    ]:
        with pytest.raises(grpc.RpcError, match=word) as failure:
            train(given, **fields)
        assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.fixture
def use_threads(monkeypatch):
    def reset(count=None):
        if count:
            monkeypatch.setenv("SPINPERC_THREADS", str(count))
        threads.thread_count.cache_clear()
        threads._pool.cache_clear()

    yield reset
    reset()


def test_only_lost_networks_are_trained_again_and_to_the_same_bits(store, monkeypatch, use_threads):
    scan = open_scan(store, store_points(store, step_at(2)))
    use_threads(3)
    model = train_ensemble(scan, FIXED)
    assert {key for key, _ in store.list("models")} == {model.key, *(s.key for s in model.shards)}

    learnt, learn = [], Learner.learn
    monkeypatch.setattr(Learner, "learn", lambda *args: learnt.append(1) or learn(*args))
    use_threads(1)
    assert train_ensemble(scan, FIXED).shards == model.shards
    assert not learnt
    first, second = model.notes["members"]
    store.put(first, store.get(first)[:-100])
    assert train_ensemble(scan, FIXED).shards == model.shards
    assert len(learnt) == 1
    for key in (model.key, second):  # as a kill leaves it
        store.delete(key)
    written, put = [], store.put
    monkeypatch.setattr(store, "put", lambda key, data: written.append(key) or put(key, data))
    train_ensemble(scan, FIXED)
    assert open_dataset(store, model.key).shards == model.shards
    assert len(learnt) == 2
    assert written == [second, model.key]


def test_a_cancelled_training_stops_and_publishes_nothing(store):
    scan, stop = open_scan(store, store_points(store, step_at(2))), threading.Event()
    with threads.cancelled_by(stop), pytest.raises(CancelledError):
        train_ensemble(scan, Recipe(steps=100_000), lambda done, total: stop.set())
    assert not list(store.list("models"))


@pytest.mark.parametrize("chain", [np.arange(32) % 16, np.arange(32), np.arange(640) // 20])
def test_held_out_lattices_are_unseen_and_cover_the_blocks(store, chain):
    points = store_points(store, lambda c: 0.5, [1, 2], len(chain), chain=chain.astype(np.int32))
    training, held_out = open_scan(store, points).pools(np.array([16, 1000]))
    assert held_out.counts.tolist() == [16, len(chain) // 2]
    assert not set(map(bytes, training.lattices.words)) & set(map(bytes, held_out.lattices.words))
    assert all(len(set(each)) >= 16 for each in held_out.by_point(held_out.chain))


def test_pools_keep_to_their_memory(store, monkeypatch):
    monkeypatch.setattr(scans, "POOL_BYTES", 1600)
    scan = open_scan(store, store_points(store, lambda c: 0.5, [1, 2], 1000))
    assert [pool.lattices.words.nbytes for pool in scan.pools(np.array([400, 400]))] == [1600] * 2


def test_draws_respect_the_labels_and_a_finer_grid_adds_no_weight():
    ranges, finer = Ranges(1.72, 2.28), np.union1d(CONTROLS, np.linspace(1.805, 1.995, 20))
    below, above, target = rule.shares(finer, ranges)
    np.testing.assert_allclose([below.sum(), above.sum(), target.sum()], 1)
    assert not below[finer > ranges.low].any()
    assert not above[finer < ranges.high].any()
    assert target @ finer == pytest.approx(ranges.centre, abs=0.005)
