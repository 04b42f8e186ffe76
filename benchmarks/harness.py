"""Runs each contestant in a fresh process on the same cores, and holds what a comparison found.

Only the standard library is used here, because the peers' environment imports it too.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
PEERS_PYTHON = ROOT / ".venv-peers/bin/python"

T_C = 4.511523
SIZES = (12, 28, 33, 64, 128)
TEMPERATURES = (3.52, 4.30, T_C, 5.52)

_THREAD_SETTINGS = (
    "SPINPERC_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


@dataclass(frozen=True)
class Row:
    """One comparison. `ours` and `peer` are costs in `unit`, so the ratio is peer / ours."""

    work: str
    case: str
    unit: str
    ours: float
    peer: float
    peer_name: str
    target: float | None
    agrees: bool | None  # whether both gave the same answer; None where there is none to compare


def contestant(
    function: str, *, cores: int = 1, peers: bool = False, env: dict | None = None, **arguments: Any
) -> Any:
    """Call "module:function" with JSON arguments, and get its JSON result."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    threads = dict.fromkeys(_THREAD_SETTINGS, str(cores))
    python = PEERS_PYTHON if peers else sys.executable
    done = subprocess.run(
        [python, "-m", "benchmarks.harness", function, json.dumps(arguments)],
        cwd=ROOT,
        env={**os.environ, **threads, **(env or {})},
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{function} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest wall time of `work`, in seconds, and its last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


if __name__ == "__main__":
    module, name = sys.argv[1].split(":")
    print(json.dumps(getattr(import_module(module), name)(**json.loads(sys.argv[2]))))
