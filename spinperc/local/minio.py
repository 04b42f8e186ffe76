"""A real MinIO server on loopback, fetched from conda-forge on first use."""

import asyncio
import os
import socket
import sys
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

from filelock import FileLock

from spinperc.local.ports import LOOPBACK
from spinperc.local.processes import Supervisor
from spinperc_core.errors import UnavailableError


def fetch_minio(folder: Path) -> Path:
    """The server's program, installed under `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    prefix, complete = folder / "prefix", folder / "complete"
    with FileLock(folder / "lock"):
        if not complete.exists():
            print("Fetching the MinIO server from conda-forge", file=sys.stderr)
            try:
                asyncio.run(_install(prefix, folder / "packages"))
            except Exception as error:  # rattler's errors share no base class
                raise UnavailableError(f"MinIO could not be fetched: {error}") from None
            complete.touch()
    return prefix / "bin" / "minio"


async def _install(prefix: Path, cache: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        ["minio-server"],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


def start_minio(supervisor: Supervisor, program: Path, data: Path, secret: str) -> dict[str, str]:
    """Start it on a reserved port, wait for it, and return the settings that lead to it."""
    data.mkdir(parents=True, exist_ok=True)
    port = supervisor.reserve_port(socket.SO_REUSEADDR)  # MinIO tries it without SO_REUSEPORT
    endpoint = f"http://{LOOPBACK}:{port}"
    env = {
        "PATH": os.environ.get("PATH", ""),
        "HOME": str(data.parent),
        "MINIO_ROOT_USER": "spinperc",
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_BROWSER": "off",  # its console would listen on every interface
        "MINIO_UPDATE": "off",
    }
    command = [str(program), "server", "--quiet", "--address", f"{LOOPBACK}:{port}", str(data)]
    supervisor.start("minio", command, env, grace=3)

    def ready() -> bool:
        try:
            with build_opener(ProxyHandler({})).open(f"{endpoint}/minio/health/cluster", timeout=5):
                return True
        except (URLError, OSError):
            return False

    supervisor.wait_until(ready)
    return {
        "SPINPERC_S3_ENDPOINT": endpoint,
        "SPINPERC_S3_ACCESS_KEY": "spinperc",
        "SPINPERC_S3_SECRET_KEY": secret,
        "SPINPERC_S3_SESSION_TOKEN": "",  # the user's belongs to other keys
    }
