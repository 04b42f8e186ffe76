"""The Sampler service."""

import grpc

from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.census import check_subject
from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.limits import MAX_OFFERED
from spinperc_core.rpc.messages import blocks_to_message, model_from_request
from spinperc_core.rpc.streaming import streaming
from spinperc_core.store import Store
from spinperc_core.store.datasets import Dataset
from spinperc_core.threads import Progress, no_progress, parallel_map
from spinperc_core.v1 import sampler_pb2, sampler_pb2_grpc
from spinperc_sampler.devices import resolve_device
from spinperc_sampler.measuring import Measurement, measure_into
from spinperc_sampler.source import Source
from spinperc_sampler.storage import sample_into


class SamplerService(sampler_pb2_grpc.SamplerServicer):
    def __init__(self, store: Store) -> None:
        self.store = store

    @streaming(sampler_pb2.SampleResponse)
    def Sample(
        self, request: sampler_pb2.SampleRequest, progress: Progress
    ) -> sampler_pb2.SampleResult:
        dataset = self._sample(request, _source_of(request), progress)
        return sampler_pb2.SampleResult(
            dataset=dataset.key, diagnostics=dataset.notes["diagnostics"]
        )

    @streaming(sampler_pb2.OfferResponse)
    def Offer(self, offer: sampler_pb2.OfferRequest, progress: Progress) -> sampler_pb2.OfferResult:
        if len(offer.requests) > MAX_OFFERED:
            raise InputError(f"requests: at most {MAX_OFFERED}, not {len(offer.requests)}")
        points = [(request, resolve_device(_source_of(request))) for request in offer.requests]
        taken = [(request, source) for request, source in points if source.device == "cuda"]
        datasets = parallel_map(lambda point: self._sample(*point), taken, waiting="gpu-points")
        for done, _ in enumerate(datasets, 1):
            progress(done, len(taken))
        return sampler_pb2.OfferResult(taken=len(taken))

    @streaming(sampler_pb2.MeasureResponse)
    def Measure(
        self, request: sampler_pb2.MeasureRequest, progress: Progress
    ) -> sampler_pb2.MeasureResult:
        check_subject(subject := request.subject or "all")
        probability = request.bond_probability if request.HasField("bond_probability") else None
        bonds, lattices = (
            Bonds(probability, neighbours=request.neighbours or None),
            request.lattices,
        )
        job = Measurement(
            _source_of(lattices),
            lattices.first,
            lattices.count,
            bonds,
            subject,
            request.only_wrapping,
        )
        dataset, *sums = measure_into(self.store, job, progress)
        observables, sizes = map(blocks_to_message, sums)
        return sampler_pb2.MeasureResult(
            dataset=dataset.key,
            observables=observables,
            size_distribution=sizes,
            diagnostics=dataset.notes["diagnostics"],
        )

    def _sample(
        self, request: sampler_pb2.SampleRequest, source: Source, progress: Progress = no_progress
    ) -> Dataset:
        return sample_into(
            self.store, source, request.first, request.count, request.transient, progress
        )


def _source_of(request: sampler_pb2.SampleRequest) -> Source:
    geometry = Geometry.of(
        request.size,
        request.dim or None,
        request.lattice or None,
        request.boundary or "periodic",
        list(request.aspect) or None,
    )
    return Source(
        model_from_request(request),
        geometry,
        request.seed,
        request.algorithm or "auto",
        request.device or "auto",
    )


def register(server: grpc.Server, store: Store) -> list[str]:
    sampler_pb2_grpc.add_SamplerServicer_to_server(SamplerService(store), server)
    return [sampler_pb2.DESCRIPTOR.services_by_name["Sampler"].full_name]
