"""The Sampler service."""

import grpc

from spinperc_core.geometry import Geometry
from spinperc_core.rpc.messages import model_from_request
from spinperc_core.rpc.streaming import streaming
from spinperc_core.store import Store
from spinperc_core.threads import Progress
from spinperc_core.v1 import sampler_pb2, sampler_pb2_grpc
from spinperc_sampler.source import Source
from spinperc_sampler.storage import sample_into


class SamplerService(sampler_pb2_grpc.SamplerServicer):
    def __init__(self, store: Store) -> None:
        self.store = store

    @streaming(sampler_pb2.SampleResponse)
    def Sample(
        self, request: sampler_pb2.SampleRequest, progress: Progress
    ) -> sampler_pb2.SampleResult:
        geometry = Geometry.of(
            request.size,
            request.dim or None,
            request.lattice or None,
            request.boundary or "periodic",
            list(request.aspect) or None,
        )
        source = Source(
            model_from_request(request),
            geometry,
            request.seed,
            request.algorithm or "auto",
            request.device or "auto",
        )
        dataset = sample_into(
            self.store, source, request.first, request.count, request.transient, progress
        )
        return sampler_pb2.SampleResult(
            dataset=dataset.key, diagnostics=dataset.notes["diagnostics"]
        )


def register(server: grpc.Server, store: Store) -> list[str]:
    sampler_pb2_grpc.add_SamplerServicer_to_server(SamplerService(store), server)
    return [sampler_pb2.DESCRIPTOR.services_by_name["Sampler"].full_name]
