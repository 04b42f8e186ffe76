import pytest

from spinperc_clusters.service import register
from spinperc_core.rpc.client import call_metadata, result_of
from spinperc_core.v1 import clusters_pb2, clusters_pb2_grpc


@pytest.fixture
def stub(start_service):
    return clusters_pb2_grpc.ClustersStub(start_service(register))


@pytest.fixture
def label(stub, settings):
    def call(dataset, **fields):
        request = clusters_pb2.LabelRequest(dataset=dataset.key, **fields)
        return result_of(stub.Label(request, metadata=call_metadata(settings)))

    return call


@pytest.fixture
def reweight(stub, settings):
    def call(censuses, temperatures, **fields):
        points = [{"dataset": key, "control": control} for key, control in censuses]
        request = clusters_pb2.ReweightRequest(censuses=points, temperatures=temperatures, **fields)
        return result_of(stub.Reweight(request, metadata=call_metadata(settings))).estimates

    return call
