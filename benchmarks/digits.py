"""The time to a given total error, through `spinperc run`, against version 0.1.0.

Both sides run each study once, on two cores, with compiled kernels and an empty store. The older
one is stopped by a budget. A time is scaled to the target as if the error fell with its root, which
flatters a side whose systematic error has stopped falling.
"""

import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from benchmarks.harness import ROOT, T_C, Row, timed
from benchmarks.interfaces import CORES

RELEASE = "1492180"
_PACKAGES = ".", "core", "flows", *(f"services/{name}" for name in ("sampler", "clusters"))


@dataclass(frozen=True)
class Case:
    """`now` has the fields that only today's side gets."""

    name: str
    threshold: float
    target: float
    study: dict
    now: dict = field(default_factory=dict)


def _scan(start: float, stop: float) -> dict:
    return {"start": start, "stop": stop, "step": (stop - start) / 10}


CASES = [
    Case(
        "square site percolation",
        0.59274605,
        5e-6,
        {"model": "site", "dim": 2, "sizes": [8, 12, 16, 24, 32, 48], "scan": _scan(0.45, 0.75)},
    ),
    Case(
        "cubic site percolation",
        0.31160768,
        1e-5,
        {"model": "site", "sizes": [8, 12, 16, 24, 32, 48, 64], "scan": _scan(0.26, 0.36)},
        {"universality": "percolation"},
    ),
    Case(
        "3D FK clusters",
        T_C,
        1e-4,
        {"clusters": "fk", "sizes": [8, 12, 16, 24, 32, 48], "scan": _scan(4.3, 4.7)},
        {"universality": "ising"},
    ),
]


def rows(scratch: Path) -> Iterator[Row]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    release = scratch / "release"
    release.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
    for case in CASES:
        costs, agrees = [], True
        for code, more in ((ROOT, case.now | {"budget": 10**12}), (release, {"budget": 10**10})):
            study = case.study | more | {"measure_only": True, "target_error": case.target}
            _run(code, study | {"seed": 0, "samples": 256, "budget": 10**8}, scratch)  # compiles
            seconds, (found, stored) = timed(lambda: _run(code, study, scratch))  # noqa: B023
            error = math.hypot(found["error"], found["systematic"])
            costs.append(seconds * max(1, error / case.target) ** 2)
            agrees &= abs(found["value"] - case.threshold) < 3 * error
            measured = f"{found['value']:.8f} ± {error:.2g} in {seconds:.0f} s, {stored:.0f} MB"
            print(f"{case.name}, {code.name}: {measured}", file=sys.stderr)
        what = f"{case.name} to {case.target:g}"
        yield Row("Time to error", what, "s", *costs, f"spinperc {RELEASE}", 2, agrees)


def _run(code: Path, study: dict, scratch: Path) -> tuple[dict, float]:
    """The wrapping threshold, and the megabytes that the store grew by."""
    file, home = scratch / "study.toml", scratch / f"home-{code.name}"
    file.write_text(tomli_w.dumps(study))
    path = os.pathsep.join(str(code / package) for package in _PACKAGES)
    before = _megabytes(home)
    out = scratch / f"out-{len(list(scratch.iterdir()))}"
    printed = subprocess.check_output(
        [sys.executable, "-m", "spinperc", "run", file, "--json", "--out", out],
        cwd=scratch,
        env=os.environ | {"PYTHONPATH": path, "SPINPERC_HOME": str(home)},
        stderr=subprocess.DEVNULL,
    )
    return json.loads(printed)["estimates"]["wrapping"]["threshold"], _megabytes(home) - before


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
