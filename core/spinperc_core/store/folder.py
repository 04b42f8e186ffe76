"""A store in a folder of this machine."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spinperc_core.errors import NotFoundError, StoreError
from spinperc_core.store.base import Store, checked

PARTIAL = "partial"  # where objects are written before they are published


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = root

    def get(self, key: str) -> bytes:
        with self._explained():
            try:
                return (self.root / checked(key)).read_bytes()
            except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
                raise NotFoundError(f"{key} is not in the store") from None

    def put(self, key: str, data: bytes) -> None:
        path = self.root / checked(key)
        partial = self.root / PARTIAL / uuid.uuid4().hex
        with self._explained():
            partial.parent.mkdir(parents=True, exist_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(data)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def delete(self, key: str) -> None:
        with self._explained():
            (self.root / checked(key)).unlink(missing_ok=True)

    def list(self, folder: str) -> Iterator[tuple[str, int]]:
        for path in sorted((self.root / checked(folder)).rglob("*")):
            with suppress(FileNotFoundError):  # another run may be deleting
                if path.is_file():
                    yield path.relative_to(self.root).as_posix(), path.stat().st_size

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"the store in {self.root} failed: {error.strerror}") from None
