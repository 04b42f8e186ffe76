"""How a study's work reaches a GPU: through the flow's tasks, gRPC and the sampler."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import pytest

import spinperc
from spinperc_core.limits import MAX_OFFERED
from spinperc_core.rpc.client import call_metadata, result_of
from spinperc_core.rpc.server import Service
from spinperc_core.store.datasets import Shard
from spinperc_core.threads import no_progress
from spinperc_core.v1 import sampler_pb2, sampler_pb2_grpc
from spinperc_flows import tasks
from spinperc_flows.calls import Services
from spinperc_flows.orders import sample_request, scan_orders
from spinperc_flows.study_file import load_study
from spinperc_flows.waves import WAVE_BYTES, offer, waves_of
from spinperc_sampler import gpu, service, storage


@pytest.fixture
def sampler(settings, monkeypatch):
    """Settings that lead to a sampler in this process, which finds no GPU."""
    monkeypatch.setattr(gpu, "verdict", lambda: gpu.Verdict(unusable="there is none"))
    started = Service(service.register, settings)
    yield settings.model_copy(update={"sampler_address": started.address})
    started.stop()


@pytest.fixture
def count(sampler, monkeypatch):
    pytest.importorskip("numba_cuda")
    from spinperc_sampler.cuda import runtime
    from tests.gpu.counting import Count, CountingGpu

    count = Count()
    monkeypatch.setattr(gpu, "verdict", lambda: gpu.Verdict("H100", gpu.PASSED))
    monkeypatch.setattr(runtime, "Gpu", lambda: CountingGpu(count))
    # The lattices are blank, and would take over a gigabyte.
    monkeypatch.setattr(
        storage, "write_shard", lambda _, key, length, arrays: Shard(key, length, "")
    )
    return count


@pytest.mark.slow
def test_the_papers_study_fills_an_h100_in_under_2000_launches(sampler, count):
    study = load_study("paper", {"device": "cuda"})
    orders = scan_orders(study)
    with Services(sampler) as services:
        job = tasks.Job("paper", study, services, no_progress)
        for wave in waves_of(study, orders).values():
            offer(job, wave)
        launches = count.launches
        assert {tasks.sample(job, order).diagnostics.device for order in orders} == {"cuda"}
    print(f"{launches} launches; {count.filled:.1%} of the work fills the GPU")
    assert count.launches == launches <= 2000
    assert count.filled > 0.8


def test_control_points_that_are_not_offered_together_leave_it_empty(sampler, count):
    study = load_study("paper", {"device": "cuda"})
    orders = [order for order in scan_orders(study) if order.size == 16][::4]
    with Services(sampler) as services, ThreadPoolExecutor(sampler.fan_out) as flow:
        job = tasks.Job("paper", study, services, no_progress)
        list(flow.map(lambda order: tasks.sample(job, order), orders))
    assert count.filled == 0


@pytest.mark.slow
def test_a_running_study_offers_each_size_before_it_asks_for_its_points(
    sampler, monkeypatch, tmp_path
):
    seen, resolve = [], service.resolve_device

    def offered(source):
        seen.append(("offer", source.geometry.size))
        return resolve(source)

    def sampled(store, source, *rest):
        seen.append(("sample", source.geometry.size))
        return storage.sample_into(store, source, *rest)

    monkeypatch.setattr(service, "resolve_device", offered)
    monkeypatch.setattr(service, "sample_into", sampled)
    monkeypatch.setenv("SPINPERC_SAMPLER_ADDRESS", sampler.sampler_address)
    scan = {"start": 4.0, "stop": 5.0, "step": 0.2}
    study = {"sizes": [6, 8, 16], "samples": 64, "scan": scan}
    spinperc.run(study, tmp_path / "out", {"pca.enabled": False, "dann.enabled": False})
    assert seen[:6] == [("offer", 16)] * 6
    assert sorted(seen[6:]) == [("sample", size) for size in (6, 8, 16) for _ in range(6)]


@pytest.mark.parametrize(
    ("fields", "sizes"),
    [
        ({}, [28, 24, 20, 16]),
        ({"device": "cuda"}, [28, 24, 20, 16, 12]),
        ({"device": "cpu"}, []),
        ({"algorithm": "wolff"}, []),
        ({"boundary": "open"}, []),
    ],
)
def test_only_what_a_gpu_would_take_is_offered(fields, sizes):
    study = load_study("paper", fields)
    assert [first.size for first in waves_of(study, scan_orders(study))] == sizes


@pytest.mark.parametrize(("size", "samples"), [(64, 2000), (16, 64)])
def test_waves_are_bounded_and_leave_out_no_order(size, samples):
    study = load_study("paper")
    order = replace(scan_orders(study)[0], size=size, count=samples)
    orders = [replace(order, control=1 + point / 1000) for point in range(2000)]
    waves = list(waves_of(study, orders).values())
    assert [order for wave in waves for order in wave] == orders
    assert max(map(len, waves)) == min(MAX_OFFERED, 8 * WAVE_BYTES // (samples * size**3))


def test_without_a_gpu_an_offer_draws_nothing_and_a_huge_one_is_refused(
    start_service, sampler, store
):
    stub = sampler_pb2_grpc.SamplerStub(start_service(service.register))
    study = load_study("paper")
    request = sample_request(study, scan_orders(study)[0])

    def make_offer(times):
        message = sampler_pb2.OfferRequest(requests=[request] * times)
        return result_of(stub.Offer(message, metadata=call_metadata(sampler)))

    assert make_offer(MAX_OFFERED).taken == 0
    assert not list(store.list("lattices"))
    with pytest.raises(grpc.RpcError, match="at most 1024"):
        make_offer(MAX_OFFERED + 1)
