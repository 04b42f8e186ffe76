"""The Clusters service of clusters.proto."""

import grpc
from threadpoolctl import threadpool_limits

from spinperc_clusters.labelling import label
from spinperc_clusters.reweighting import estimate
from spinperc_core.clusters.bonds import Bonds
from spinperc_core.clusters.census import check_subject
from spinperc_core.clusters.masks import check_mask
from spinperc_core.rpc.messages import blocks_to_message
from spinperc_core.rpc.streaming import streaming
from spinperc_core.store import Store
from spinperc_core.store.datasets import open_dataset
from spinperc_core.threads import Progress
from spinperc_core.v1 import clusters_pb2 as pb
from spinperc_core.v1 import clusters_pb2_grpc


class Clusters(clusters_pb2_grpc.ClustersServicer):
    def __init__(self, store: Store) -> None:
        self.store = store

    @streaming(pb.LabelResponse)
    def Label(self, request: pb.LabelRequest, progress: Progress) -> pb.LabelResult:
        check_subject(subject := request.subject or "all")
        if request.mask:
            check_mask(request.mask)
        probability = request.bond_probability if request.HasField("bond_probability") else None
        source = open_dataset(self.store, request.dataset)
        bonds = Bonds(probability, neighbours=request.neighbours or None)
        labelled = label(self.store, source, bonds, subject, request.mask, progress)
        return pb.LabelResult(
            census=labelled.census,
            masks=labelled.masks,
            observables=blocks_to_message(labelled.observables),
            size_distribution=blocks_to_message(labelled.size_distribution),
        )

    @streaming(pb.ReweightResponse)
    def Reweight(self, request: pb.ReweightRequest, progress: Progress) -> pb.ReweightResult:
        check_subject(subject := request.subject or "all")
        points = [(open_dataset(self.store, p.dataset), p.control) for p in request.censuses]
        parameter, wanted = request.parameter or "temperature", list(request.temperatures)
        curve = estimate(self.store, points, subject, wanted, progress, parameter)
        return pb.ReweightResult(
            estimates=[
                pb.ReweightResult.Estimate(temperature=t, observables=blocks_to_message(blocks))
                for t, blocks in curve.items()
            ]
        )


def register(server: grpc.Server, store: Store) -> list[str]:
    threadpool_limits(1, "blas")  # its rounding depends on its thread count
    clusters_pb2_grpc.add_ClustersServicer_to_server(Clusters(store), server)
    return [pb.DESCRIPTOR.services_by_name["Clusters"].full_name]
