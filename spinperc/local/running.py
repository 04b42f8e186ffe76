"""How other commands find a `spinperc up` that is running."""

from pathlib import Path

from dotenv import dotenv_values
from filelock import FileLock, Timeout

from spinperc_core.settings import Settings


def lock_of(settings: Settings) -> FileLock:
    return FileLock(settings.home / "up" / "lock", timeout=0)


def environment_path(settings: Settings) -> Path:
    return settings.home / "up" / "environment"


def endpoint_over_minio(settings: Settings) -> str | None:
    """The DANN's address, if the deployment keeps its models where the local store cannot see."""
    found = dotenv_values(environment_path(settings))
    if "SPINPERC_S3_ENDPOINT" not in found:
        return None
    try:
        with lock_of(settings):
            return None  # the file is left from a deployment that was killed
    except Timeout:
        return found["SPINPERC_DANN_ADDRESS"]
