"""The named things in the store: imported lattices, samples and studies.

An entry lists the data sets and files that it needs, and so keeps them from being freed. While
its work runs it cannot list them yet, so it is written first with `details["finished"]` false.
A finished study that runs again stays finished, and has `details["running"]` true meanwhile.
"""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

from spinperc_core.errors import DamagedError, InputError, NotFoundError, StoreError
from spinperc_core.geometry import Geometry
from spinperc_core.store.base import Store, derive_key
from spinperc_core.store.documents import Document, find_document, read_document, write_document

CATALOG = "catalog"
FILES = "files"
MAX_NAME = 200

Kind = Literal["study", "sample", "import", "damaged"]


@dataclass(frozen=True)
class StoredFile:
    key: str
    sha256: str


@dataclass(frozen=True)
class Entry:
    kind: Kind
    name: str
    key: str  # from `entry_key`
    datasets: list[str] = field(default_factory=list)  # the keys of manifests
    files: dict[str, StoredFile] = field(default_factory=dict)  # by path in the report's folder
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """Tells apart entries that share a name."""
        return PurePosixPath(self.key).stem[:8]

    @property
    def finished(self) -> bool:
        return bool(self.details.get("finished", True))

    @property
    def running(self) -> bool:
        """Whether work has begun and not ended, and so may need data that is not listed."""
        return not self.finished or bool(self.details.get("running"))

    @property
    def turn(self) -> int:
        """Of the studies that share a name, the last one run has the highest. 0 if not known."""
        return self.details.get("turn", 0)

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} (id {self.id})" if self.name else f"id {self.id}"


@dataclass(frozen=True)
class ImportedPoint:
    """The imported lattices of one size at one value of the control. `size` is the least side."""

    dataset: str
    size: int
    dim: int
    control: float
    count: int
    model: str
    field: float
    couplings: str = ""  # those that differ from our Ising model's, as in "j1 = -1"
    sides: list[int] | None = None  # with `lattice`, unless it is a periodic square or cube
    lattice: str | None = None
    boundary: str = "periodic"
    states: int = 2
    control_name: str = ""  # unless the control is the model's own
    temperature: float | None = None  # if it is known, and is not the control
    order: float | None = None  # with `control_name`: the largest cluster's share of the sites

    @property
    def geometry(self) -> Geometry:
        return Geometry.of(self.sides or self.size, self.dim, self.lattice, self.boundary)


def checked_name(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
        raise InputError(f"--name must be from 1 to {MAX_NAME} printable characters")
    return name


def entry_key(kind: Kind, name: str, /, **inputs: Any) -> str:
    """The key of the entry that these inputs determine."""
    return derive_key(_folder(kind, name), ".json", entry=[kind, name], inputs=inputs)


def write_entry(store: Store, entry: Entry) -> Entry:
    if not entry.key.startswith(f"{CATALOG}/"):
        raise ValueError(f"{entry.key} does not come from entry_key")
    write_document(store, entry.key, asdict(entry))
    return entry


def find_entry(store: Store, key: str) -> Entry | None:
    """None if the entry is missing or damaged."""
    document = find_document(store, key)
    return None if document is None else _from_document(document)


def entries(store: Store, folder: str = CATALOG) -> list[Entry]:
    """Every entry, by kind and name. One that cannot be read has the kind "damaged"."""
    found = []
    for key, _ in store.list(folder):
        try:
            if key.endswith(".json"):
                found.append(_from_document(read_document(store, key)))
        except DamagedError:
            found.append(Entry("damaged", "", key))
        except NotFoundError:  # deleted meanwhile
            continue
    return sorted(found, key=lambda entry: (entry.kind, entry.name, entry.key))


def entries_named(store: Store, kind: Kind, name: str) -> list[Entry]:
    """The entries of one kind and name, the damaged ones included."""
    return entries(store, _folder(kind, name))


def finished_studies(store: Store, name: str) -> list[Entry]:
    """Those of one name, in the order in which they were last run."""
    studies = (entry for entry in entries_named(store, "study", name) if entry.kind == "study")
    return sorted((study for study in studies if study.finished), key=lambda study: study.turn)


def choose(among: list[Entry], name: str, what: str = "entry") -> Entry:
    """The one entry with this id or name."""
    matches = [e for e in among if e.id == name] or [e for e in among if name and e.name == name]
    if len(matches) > 1:
        raise InputError(f"{name!r} names {' and '.join(map(str, matches))}; give the id")
    if not matches:
        names = sorted({repr(entry.name) for entry in among if entry.name})
        offer = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "") or "none"
        raise NotFoundError(f"the store has no {what} named {name!r}; it has {offer}")
    return matches[0]


def open_import(store: Store, name: str) -> list[ImportedPoint]:
    """The points of an import, by size and control value."""
    imports = [entry for entry in entries(store) if entry.kind == "import" and entry.finished]
    try:
        entry = choose(imports, name, "import")
    except NotFoundError:
        if any(entry.kind == "damaged" for entry in entries_named(store, "import", name)):
            raise StoreError(f"the imported data {name!r} is damaged; import it again") from None
        raise
    points = [ImportedPoint(**point) for point in entry.details["points"]]
    for point in points:
        if find_document(store, point.dataset) is None:
            raise StoreError(
                f"the imported data {entry.name!r} is damaged: {point.dataset} is altered or "
                "missing, and cannot be recomputed; import it again"
            )
    return points


def put_file(store: Store, data: bytes) -> StoredFile:
    sha256 = hashlib.sha256(data).hexdigest()
    key = derive_key(FILES, "", sha256=sha256)
    store.put(key, data)
    return StoredFile(key, sha256)


def get_file(store: Store, file: StoredFile) -> bytes:
    """Raises DamagedError unless the file is there as it was written."""
    try:
        data = store.get(file.key)
    except NotFoundError:
        data = None
    if data is None or hashlib.sha256(data).hexdigest() != file.sha256:
        raise DamagedError(f"{file.key} in the store is damaged or missing; run its study again")
    return data


def _folder(kind: Kind, name: str) -> str:
    # With the name in the folder, even an entry that cannot be read is reported by name.
    return derive_key(CATALOG, "", kind=kind, name=name)


def _from_document(document: Document) -> Entry:
    files = {path: StoredFile(**file) for path, file in document["files"].items()}
    return Entry(**{**document, "files": files})
