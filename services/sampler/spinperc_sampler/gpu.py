"""Whether this machine has a GPU that can be trusted, and if not, why."""

import ctypes
import hashlib
import json
import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spinperc_core import rng

log = logging.getLogger("spinperc.sampler")

FEWEST_MULTIPROCESSORS = 16  # with fewer, a few cores should do as well
SELF_TEST = [sys.executable, "-P", "-m", "spinperc_sampler.cuda.self_test"]
SELF_TEST_SECONDS = 300  # it may have to compile the kernel
PASSED = "passed"

_deciding = threading.Lock()


@dataclass(frozen=True)
class Verdict:
    name: str | None = None
    self_test: str | None = None  # PASSED, or what went wrong; None if it did not come to that
    unusable: str | None = None  # why device 'cuda' is refused
    slow: str | None = None

    @property
    def unused(self) -> str | None:
        """Why device 'auto' never takes it."""
        return self.unusable or self.slow


def verdict() -> Verdict:
    """That of this process. The first call warns of a GPU that fails."""
    with _deciding:
        return _logged_verdict()


@cache
def _logged_verdict() -> Verdict:
    found = examine(afresh=False)
    if found.self_test == PASSED:
        log.info("%s has passed its self-test", found.name)
    elif found.self_test:
        log.warning("spinperc does not use the GPU: %s", found.unusable)
    return found


def examine(afresh: bool) -> Verdict:
    """The cheap checks come first, as numba-cuda is slow to import."""
    if not _has_driver():
        return Verdict(unusable="this machine has no NVIDIA driver")
    if find_spec("numba_cuda") is None:
        return Verdict(unusable="numba-cuda is not installed (pip install 'spinperc[cuda]')")
    try:
        found = _describe()
    except Exception as error:  # whatever is wrong with CUDA, the CPU can do the work
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return Verdict(unusable=f"numba-cuda finds no GPU that it can use ({cause})")
    name, outcome = found["name"], _self_test(found, afresh)
    if outcome != PASSED:
        return Verdict(name, outcome, f"{name} failed its self-test ({outcome})")
    if (count := found["multiprocessors"]) < FEWEST_MULTIPROCESSORS:
        return Verdict(name, outcome, slow=f"{name} has only {count} multiprocessors")
    return Verdict(name, outcome)


def _has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _describe() -> dict[str, Any]:
    from spinperc_sampler.cuda import runtime

    return runtime.describe()


def _self_test(found: dict[str, Any], afresh: bool) -> str:
    """It has a process of its own, as a kernel that hangs or faults takes its process along."""
    record = _record_of(found)
    with suppress(OSError):
        if not afresh and (outcome := record.read_text()):
            return outcome
    try:
        done = subprocess.run(SELF_TEST, capture_output=True, text=True, timeout=SELF_TEST_SECONDS)
    except subprocess.TimeoutExpired:
        outcome = f"it did not end in {SELF_TEST_SECONDS} s"
    else:
        if done.returncode:  # the GPU may only have been busy or full, so this is not remembered
            return _last_line(done.stderr) or f"it ended with status {done.returncode}"
        outcome = _last_line(done.stdout)
    with suppress(OSError):  # with no writable home, each process tests for itself
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(outcome)
    return outcome


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def _record_of(found: dict[str, Any]) -> Path:
    """Its name stands for the device, the software that drives it, and the kernel's source."""
    digest, here = hashlib.sha256(json.dumps(found, sort_keys=True).encode()), Path(__file__).parent
    for source in [*sorted(here.glob("cuda/*.py")), here / "metropolis.py", Path(rng.__file__)]:
        digest.update(source.read_bytes())
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(caches, "spinperc", f"gpu-{digest.hexdigest()[:32]}")
