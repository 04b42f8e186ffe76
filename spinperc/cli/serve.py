"""`spinperc serve`."""

from importlib import import_module
from typing import Annotated, Literal

import typer


def serve(
    service: Annotated[Literal["sampler", "clusters", "pca", "dann"], typer.Argument()],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The gRPC port.")] = 8500,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve Prometheus metrics here.")
    ] = None,
    reserved: Annotated[
        bool, typer.Option(hidden=True, help="Share the ports with the parent that holds them.")
    ] = False,
) -> None:
    """Run one gRPC service."""
    from spinperc_core.rpc import server
    from spinperc_core.settings import load_settings

    settings = load_settings()
    register = import_module(f"spinperc_{service}.service").register
    server.serve(register, settings, host, port, metrics_port, reserved)
