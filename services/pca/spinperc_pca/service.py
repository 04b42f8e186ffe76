"""The Pca service of pca.proto."""

import grpc
from threadpoolctl import threadpool_limits

from spinperc_core.rpc.messages import blocks_to_message
from spinperc_core.rpc.streaming import streaming
from spinperc_core.store import Store
from spinperc_core.store.datasets import open_dataset
from spinperc_core.threads import Progress
from spinperc_core.v1 import pca_pb2 as pb
from spinperc_core.v1 import pca_pb2_grpc
from spinperc_pca.stored import decompose


class Pca(pca_pb2_grpc.PcaServicer):
    def __init__(self, store: Store) -> None:
        self.store = store

    @streaming(pb.DecomposeResponse)
    def Decompose(self, request: pb.DecomposeRequest, progress: Progress) -> pb.DecomposeResult:
        result = decompose(
            self.store,
            [open_dataset(self.store, key) for key in request.fit],
            [open_dataset(self.store, key) for key in request.transform],
            request.components or 1,
            request.solver or "lanczos",
            progress,
        )
        return pb.DecomposeResult(
            model=result.key,
            explained_variance_ratio=result.explained_variance_ratio,
            projections=[blocks_to_message(blocks) for blocks in result.projections],
        )


def register(server: grpc.Server, store: Store) -> list[str]:
    threadpool_limits(1, "blas")  # its rounding depends on its thread count
    pca_pb2_grpc.add_PcaServicer_to_server(Pca(store), server)
    return [pb.DESCRIPTOR.services_by_name["Pca"].full_name]
