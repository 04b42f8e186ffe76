"""JSON objects in the store. Each carries the format's version and a checksum of the rest."""

import hashlib
import json
from typing import Any

from spinperc_core.errors import DamagedError, InputError, NotFoundError, StoreError
from spinperc_core.store.base import Store

FORMAT = 2

Document = dict[str, Any]


def _checksum(document: Document) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def write_document(store: Store, key: str, document: Document) -> None:
    body = json.loads(json.dumps({"format": FORMAT, **document}, allow_nan=False))
    store.put(key, json.dumps({**body, "checksum": _checksum(body)}, indent=1).encode())


def read_document(store: Store, key: str) -> Document:
    """Raises NotFoundError or DamagedError unless the document is there as it was written."""
    if not key.endswith(".json"):
        raise InputError(f"{key[:200]!r} is not the reference of a manifest")
    data = store.get(key)
    try:
        document = json.loads(data)
        intact = document.pop("checksum") == _checksum(document)
    except (ValueError, KeyError, TypeError, AttributeError):
        intact = False
    if not intact:
        raise DamagedError(f"{key} in the store is damaged")
    if (version := document.pop("format")) > FORMAT:
        raise StoreError(f"{key} has format version {version}, which needs a newer spinperc")
    return document


def find_document(store: Store, key: str) -> Document | None:
    """A finished result, or None if it has to be made (again)."""
    try:
        return read_document(store, key)
    except (NotFoundError, DamagedError):
        return None
