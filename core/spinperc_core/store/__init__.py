"""The object store: S3 when SPINPERC_S3_ENDPOINT is set, and otherwise a folder."""

from spinperc_core.settings import Settings, load_settings
from spinperc_core.store.base import Store
from spinperc_core.store.folder import FolderStore

__all__ = ["Store", "open_store"]


def open_store(settings: Settings | None = None) -> Store:
    settings = settings or load_settings()
    if settings.s3_endpoint is None:
        return FolderStore(settings.home / "store")
    from spinperc_core.store.s3 import S3Store  # the SDK is slow to import

    return S3Store(settings)
