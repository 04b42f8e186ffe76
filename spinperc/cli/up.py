"""`spinperc up`."""

import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from spinperc.cli.output import AsJson, print_json

if TYPE_CHECKING:
    from spinperc.local.deployment import Addresses


def up(
    minio: Annotated[
        bool, typer.Option("--minio", help="Keep the data in a real MinIO, fetched on first use.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run the services and the Prefect UI on this machine, until Ctrl-C."""
    from spinperc.local.deployment import run_deployment
    from spinperc_core.settings import load_settings

    def ready(addresses: "Addresses") -> None:
        print_json(addresses.to_dict()) if as_json else _describe(addresses)
        sys.stdout.flush()

    print("Starting. Ctrl-C stops it all.", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        run_deployment(load_settings(), minio, ready)


def _describe(addresses: "Addresses") -> None:
    print(f"Prefect UI  {addresses.ui}  login {addresses.login}")
    for name, address in addresses.services.items():
        print(f"{name:<11} {address}  metrics {addresses.metrics[name]}")
    print(f"gRPC calls and metrics want  authorization: Bearer {addresses.token}")
    s3 = addresses.environment
    if endpoint := s3.get("SPINPERC_S3_ENDPOINT"):
        keys = f"{s3['SPINPERC_S3_ACCESS_KEY']}:{s3['SPINPERC_S3_SECRET_KEY']}"
        print(f"MinIO       {endpoint}  keys {keys}")
    print(f"Logs        {addresses.logs}")
    print(f"To point other commands here:  . {addresses.environment_file}")
