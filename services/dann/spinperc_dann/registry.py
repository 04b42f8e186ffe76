"""Which ensembles are served under which name and version. It needs no TensorFlow.

A version is the document `served/<hash of the name>/<version>.json`.
"""

import random
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from spinperc_core.errors import DamagedError, InputError, NotFoundError
from spinperc_core.store import Store
from spinperc_core.store.base import derive_key
from spinperc_core.store.datasets import open_dataset
from spinperc_core.store.documents import read_document, write_document
from spinperc_core.threads import checkpoint


@dataclass(frozen=True)
class Version:
    """`models` are references of ensembles, one for each of `sizes`, ascending."""

    key: str
    name: str
    version: int
    dim: int
    sizes: list[int]
    models: list[str]
    boxes: list[list[int]] | None = None  # the arrays' shapes, unless they are squares or cubes

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(shape) for shape in self.boxes or ([size] * self.dim for size in self.sizes)]


def in_words(shape: tuple[int, ...]) -> str:
    return str(shape[0]) if len(set(shape)) == 1 else " × ".join(map(str, shape))


def list_versions(store: Store, name: str | None = None) -> list[Version]:
    """The intact versions of one name, or of all, by name and then by version."""
    versions = []
    for key, _ in store.list("served" if name is None else _folder("served", name)):
        with suppress(NotFoundError, DamagedError):
            versions.append(Version(key, **read_document(store, key)))
    return sorted(versions, key=lambda each: (each.name, each.version))


def version_keys(store: Store, name: str) -> dict[int, str]:
    """The documents of a name, by version. There is at least one."""
    if keys := _documents(store, name):
        return keys
    names = sorted({each.name for each in list_versions(store)})
    offer = f"the models are {', '.join(map(repr, names))}" if names else "run a study to train one"
    raise NotFoundError(f"there is no model named {name[:200]!r}; {offer}")


def find_version(store: Store, name: str, version: int | None = None) -> Version:
    """The latest unless one is named. A damaged one is an error, never a step back to another."""
    keys = version_keys(store, name)
    if version is None:
        version = max(keys)
    if version not in keys:
        raise NotFoundError(f"model {name!r} has no version {version}; it has {sorted(keys)}")
    return Version(keys[version], **read_document(store, keys[version]))


def publish_version(store: Store, name: str, models: list[str]) -> Version:
    """Make these ensembles the latest version of the name, unless they are already."""
    if not 1 <= len(name) <= 200:
        raise InputError("name: a model's name has from 1 to 200 characters")
    ensembles = sorted((open_dataset(store, key) for key in set(models)), key=lambda e: e.size)
    for ensemble in ensembles:
        if not ensemble.notes.get("members"):
            raise InputError(f"models: {ensemble.key} is not a trained ensemble")
    sizes, models = [each.size for each in ensembles], [each.key for each in ensembles]
    if len({each.dim for each in ensembles}) != 1 or len(set(sizes)) < len(sizes):
        raise InputError("models: give one ensemble for each size, all of one dimension")

    while True:
        with suppress(NotFoundError, DamagedError):
            if (latest := find_version(store, name)).models == models:
                return latest
        if version := _claim(store, name, models):
            break
        checkpoint()
        time.sleep(random.uniform(0, 0.3))  # so that the rivals do not meet again
    key = f"{_folder('served', name)}/{version}.json"
    shapes = [list(each.geometry.shape) for each in ensembles]
    boxes = shapes if any(len(set(shape)) > 1 for shape in shapes) else None
    served = Version(key, name, version, ensembles[0].dim, sizes, models, boxes)
    write_document(
        store, key, {field: value for field, value in vars(served).items() if field != "key"}
    )
    return served


def _claim(store: Store, name: str, models: list[str]) -> int | None:
    """The next version number, or None if someone else wants it for other models.

    A store has no locks. Each publisher writes its claim and then looks for rivals, so of two that
    want one number at least one sees the other, and gives the number up.
    """
    folder = _folder("claims", name)
    own = derive_key("", "", models=models)[1:]

    def rivals() -> set[int]:
        claims = (PurePosixPath(key).name.split("-") for key, _ in store.list(folder))
        return {int(number) for number, claimant in claims if claimant != own}

    version = 1 + max([0, *rivals(), *_documents(store, name)])
    store.put(f"{folder}/{version}-{own}", b"")
    return None if version in rivals() else version


def _documents(store: Store, name: str) -> dict[int, str]:
    return {int(PurePosixPath(key).stem): key for key, _ in store.list(_folder("served", name))}


def _folder(top: str, name: str) -> str:
    return derive_key(top, "", name=name)
