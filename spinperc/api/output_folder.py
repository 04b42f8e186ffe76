"""A study's output folder. Nothing is overwritten but what the same study wrote there."""

import hashlib
import json
import re
import uuid
from pathlib import Path

from filelock import FileLock

from spinperc_core.errors import InputError

_RECEIPT = ".spinperc.json"  # which study wrote here, and the checksums of what it wrote
_WRITTEN = ("report.html", "results.json", "study.toml", "figures", "tables", "scans")


class OutputFolder:
    def __init__(self, path: Path | None, name: str, key: str) -> None:
        """The default is named after the study, and differs for any two studies."""
        slug = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:40] or "study"
        self.path = path or Path("spinperc-runs", f"{slug}-{Path(key).stem[:8]}")
        self.key = key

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
                raise InputError(f"{self.path} holds {owner} {name}; choose another --out")
        for name, checksum in own.items():
            if (self.path / name).exists() and _checksum(self.path / name) != checksum:
                raise InputError(
                    f"{self.path / name} was changed after the study wrote it; "
                    "move it, or choose another --out"
                )
        return own

    def write(self, files: dict[str, bytes]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".spinperc.lock"):
            own = self.check()
            for name in files.keys() - own.keys():
                if (self.path / name).exists():
                    raise InputError(f"{self.path / name} is in the way; choose another --out")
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
