"""The contract of a store, and the keys that it takes."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from spinperc_core.errors import InputError

_SEGMENT = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
_KEY = re.compile(rf"{_SEGMENT}(/{_SEGMENT}){{0,7}}")


class Store(ABC):
    """Bytes under keys. An object is there whole or not at all."""

    @abstractmethod
    def get(self, key: str) -> bytes:
        """Raises NotFoundError if there is no such object."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def delete(self, key: str) -> None:
        """Does nothing if there is no such object."""

    @abstractmethod
    def list(self, folder: str) -> Iterator[tuple[str, int]]:
        """The key and the size in bytes of every object below `folder`/."""


def checked(key: str) -> str:
    """Keys come from requests too, so none may climb out of the store."""
    if not _KEY.fullmatch(key):
        raise InputError(f"{key[:200]!r} is not a reference to an object in the store")
    return key


def derive_key(folder: str, suffix: str, **inputs: Any) -> str:
    """The key of the object that these inputs determine. Users' text never reaches a key."""
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    return f"{folder}/{digest[:32]}{suffix}"
