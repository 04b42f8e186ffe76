"""Channels to the services, and the client's side of a streaming call."""

import json
from collections.abc import Iterable
from typing import Any

import grpc

from spinperc_core.limits import MAX_MESSAGE_BYTES
from spinperc_core.settings import Settings
from spinperc_core.threads import Progress, no_progress

_OPTIONS = [
    # The default policy would send every call to one replica.
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.dns_min_time_between_resolutions_ms", 2_000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),  # a proxy in the environment must not see the credential
]


def connect(address: str, settings: Settings) -> grpc.Channel:
    """A channel that balances over all of the address's replicas; TLS if SPINPERC_TLS_CA is set."""
    if settings.tls_ca:
        trust = grpc.ssl_channel_credentials(settings.tls_ca.read_bytes())
        return grpc.secure_channel(address, trust, _OPTIONS)
    return grpc.insecure_channel(address, _OPTIONS)


def call_metadata(settings: Settings) -> tuple[tuple[str, str]]:
    return (("authorization", f"Bearer {settings.credential()}"),)


def result_of(responses: Iterable[Any], progress: Progress = no_progress) -> Any:
    """Follow a streaming call to its end."""
    result = None
    for response in responses:
        if response.HasField("result"):
            result = response.result
        else:
            progress(response.progress.done, response.progress.total)
    return result
