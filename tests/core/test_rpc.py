"""The plumbing, on a stand-in for the sampler whose calls do as their request says."""

import logging
import threading
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import grpc
import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from spinperc_core import errors
from spinperc_core.rpc.client import call_metadata, connect, result_of
from spinperc_core.rpc.metrics import serve_metrics
from spinperc_core.rpc.server import Service
from spinperc_core.rpc.status import error_of
from spinperc_core.rpc.streaming import streaming
from spinperc_core.settings import load_settings
from spinperc_core.threads import checkpoint, thread_count
from spinperc_core.v1 import sampler_pb2, sampler_pb2_grpc
from spinperc_flows.calls import Services
from tests.ports import free_port

Request = sampler_pb2.SampleRequest


class StandIn(sampler_pb2_grpc.SamplerServicer):
    def __init__(self):
        self.release, self.stopped = threading.Event(), threading.Event()

    @streaming(sampler_pb2.SampleResponse)
    def Sample(self, request, progress):
        progress(1, 2)
        if request.algorithm == "wait":
            try:
                while not self.release.wait(0.01):
                    checkpoint()
            finally:
                self.stopped.set()
        elif request.algorithm:
            raise getattr(errors, request.algorithm, KeyError)("the cause")
        return sampler_pb2.SampleResult(dataset="done")

    def register(self, server, store):
        sampler_pb2_grpc.add_SamplerServicer_to_server(self, server)
        return ["spinperc.v1.Sampler"]


@pytest.fixture
def stand_in():
    return StandIn()


@pytest.fixture
def channel(start_service, stand_in):
    return start_service(stand_in.register)


@pytest.fixture
def call(channel, settings):
    stub = sampler_pb2_grpc.SamplerStub(channel)
    return lambda what="", **options: stub.Sample(
        Request(algorithm=what), **{"metadata": call_metadata(settings), **options}
    )


def failure_of(responses):
    with pytest.raises(grpc.RpcError) as failure:
        list(responses)
    return failure.value


def test_progress_comes_before_the_result(call):
    seen = []
    assert result_of(call(), lambda *step: seen.append(step)).dataset == "done"
    assert seen == [(1, 2)]


@pytest.mark.parametrize("metadata", [(), (("authorization", "Bearer wrong"),)])
def test_calls_and_reflection_want_the_credential_but_health_does_not(call, channel, metadata):
    assert failure_of(call(metadata=metadata)).code() == grpc.StatusCode.UNAUTHENTICATED
    assert failure_of(services_of(channel, metadata)).code() == grpc.StatusCode.UNAUTHENTICATED
    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health.SERVING


def services_of(channel, metadata):
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    stub = reflection_pb2_grpc.ServerReflectionStub(channel)
    return stub.ServerReflectionInfo(iter([request]), metadata=metadata)


def test_reflection_lists_the_service(channel, settings):
    listed = next(services_of(channel, call_metadata(settings))).list_services_response.service
    assert "spinperc.v1.Sampler" in [service.name for service in listed]


@pytest.mark.parametrize(
    "kind", ["InputError", "NotFoundError", "DamagedError", "StoreError", "UnavailableError"]
)
def test_errors_cross_the_wire(call, kind):
    error = error_of(failure_of(call(kind)), "sampler")
    assert (type(error).__name__, str(error)) == (kind, "sampler service: the cause")


def test_a_bug_is_logged_and_not_sent(call, caplog, settings):
    caplog.set_level(logging.INFO)
    failure = failure_of(call("bug"))
    assert failure.code() == grpc.StatusCode.INTERNAL
    assert "the cause" not in failure.details()
    assert "the cause" in caplog.text
    assert settings.credential() not in str([vars(record) for record in caplog.records])


@pytest.mark.parametrize("timeout", [None, 0.5])
def test_cancelling_or_a_deadline_stops_the_work(call, stand_in, timeout):
    responses = call("wait", timeout=timeout)
    next(responses)
    assert not stand_in.stopped.is_set()
    if timeout is None:
        responses.cancel()
    assert stand_in.stopped.wait(2.5)


def test_a_full_queue_refuses_and_the_flow_backs_off(monkeypatch, stand_in):
    monkeypatch.setenv("SPINPERC_QUEUE", "2")
    settings = load_settings()
    service = Service(stand_in.register, settings)
    settings = settings.model_copy(update={"sampler_address": service.address})
    stub = sampler_pb2_grpc.SamplerStub(connect(service.address, settings))
    capacity = thread_count() + 1 + 2
    calls = [
        stub.Sample(Request(algorithm="wait"), metadata=call_metadata(settings))
        for _ in range(capacity + 3)
    ]
    deadline = time.monotonic() + 20
    while sum(call.done() for call in calls) < 3 and time.monotonic() < deadline:
        time.sleep(0.01)
    refused = [call for call in calls if call.done()]
    assert [call.code() for call in refused] == [grpc.StatusCode.RESOURCE_EXHAUSTED] * 3

    threading.Timer(0.5, stand_in.release.set).start()
    with Services(settings) as services:
        assert services.call("sampler", "Sample", Request()).dataset == "done"
    assert stand_in.release.is_set()
    assert all(result_of(call).dataset == "done" for call in calls if call not in refused)
    service.stop()


def test_the_flow_gives_up_on_a_service_that_stays_away(settings):
    away = {"sampler_address": f"127.0.0.1:{free_port()}", "patience_seconds": 0.3}
    with (
        Services(settings.model_copy(update=away)) as services,
        pytest.raises(errors.UnavailableError, match="sampler service"),
    ):
        services.call("sampler", "Sample", Request())


def test_stopping_drains_running_calls(settings, stand_in):
    service = Service(stand_in.register, settings)
    stub = sampler_pb2_grpc.SamplerStub(connect(service.address, settings))
    responses = stub.Sample(Request(algorithm="wait"), metadata=call_metadata(settings))
    next(responses)
    threading.Timer(0.3, stand_in.release.set).start()
    service.stop(grace=20)
    assert result_of(responses).dataset == "done"


def test_metrics_want_the_credential(call):
    result_of(call())
    server = serve_metrics("127.0.0.1", 0, "token")
    with httpx.Client(base_url=f"http://127.0.0.1:{server.server_port}", trust_env=False) as client:
        assert client.get("/metrics").status_code == 401
        text = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    server.shutdown()
    assert 'spinperc_calls_total{method="/spinperc.v1.Sampler/Sample",status="OK"}' in text


def test_the_generated_credential_is_private_and_stable(settings):
    assert len(settings.credential()) == 40
    assert settings.credential() == load_settings().credential()
    assert (settings.home / "secrets" / "token").stat().st_mode & 0o077 == 0


def test_tls(settings, stand_in, tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.now(UTC)
    validity = now - timedelta(days=1), now + timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *validity)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "crt").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    files = {"tls_certificate": tmp_path / "crt", "tls_key": tmp_path / "key"}
    secure = settings.model_copy(update=files | {"tls_ca": tmp_path / "crt"})
    service = Service(stand_in.register, secure)

    def attempt(client):
        stub = sampler_pb2_grpc.SamplerStub(connect(service.address, client))
        return stub.Sample(Request(), metadata=call_metadata(client))

    assert result_of(attempt(secure)).dataset == "done"
    assert failure_of(attempt(settings)).code() == grpc.StatusCode.UNAVAILABLE
    service.stop()
