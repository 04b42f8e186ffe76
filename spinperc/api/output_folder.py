"""A study's output folder. Nothing is overwritten but what the same study wrote there."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from spinperc_core.errors import InputError
from spinperc_flows.results import FIGURES, MEASUREMENTS

_RECEIPT = ".spinperc.json"  # which study wrote here, and the checksums of what it wrote
_WRITTEN = (
    "report.html",
    "results.json",
    "study.toml",
    "figures",
    "tables",
    "scans",
    FIGURES,
    MEASUREMENTS,
)


class FolderFiles(Mapping[str, bytes]):
    """A folder's files by their relative paths, each read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, path: object) -> bool:
        return (self.folder / str(path)).is_file()

    def __getitem__(self, path: str) -> bytes:
        if path not in self:
            raise KeyError(path)
        return (self.folder / path).read_bytes()

    def __iter__(self) -> Iterator[str]:
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return (path.relative_to(self.folder).as_posix() for path in files)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class OutputFolder:
    def __init__(self, path: Path | None, name: str, key: str, option: str = "--out") -> None:
        """The default is named after the study, and differs for any two studies.

        `option` is how the user names another.
        """
        slug = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:40] or "study"
        self.path = path or Path("spinperc-runs", f"{slug}-{Path(key).stem[:8]}")
        self.key, self._advice = key, f"choose another {option}"

    def check(self) -> dict[str, str]:
        """Refuse a folder that cannot be written without loss. Returns our own files in it."""
        receipt = self.path / _RECEIPT
        try:
            written = json.loads(receipt.read_bytes())
        except (FileNotFoundError, ValueError):
            written = {"study": self.key, "files": {}}
        except OSError as error:
            raise InputError(f"the output folder {self.path}: {error.strerror}") from None
        own = written["files"] if written["study"] == self.key else {}
        for name in _WRITTEN:
            if (self.path / name).exists() and not own:
                owner = "another study's" if written["files"] else "a file or folder named"
                raise InputError(f"{self.path} holds {owner} {name}; {self._advice}")
        for name, checksum in own.items():
            if (self.path / name).exists() and _checksum(self.path / name) != checksum:
                raise InputError(
                    f"{self.path / name} was changed after the study wrote it; "
                    f"move it, or {self._advice}"
                )
        return own

    def write(self, files: dict[str, bytes]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".spinperc.lock"):
            own = self.check()
            for name in files.keys() - own.keys():
                if (self.path / name).exists():
                    raise InputError(f"{self.path / name} is in the way; {self._advice}")
            checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
            receipt = json.dumps({"study": self.key, "files": checksums}).encode()
            # All is written before any is published, so a full disk leaves the folder as it was.
            contents = {_RECEIPT: receipt} | files
            staged = {name: self.path / f".partial-{uuid.uuid4().hex}" for name in contents}
            try:
                for name, data in contents.items():
                    staged[name].write_bytes(data)
                for name in own:
                    (self.path / name).unlink(missing_ok=True)
                for name, partial in staged.items():
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    partial.replace(self.path / name)
            finally:
                for partial in staged.values():
                    partial.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
