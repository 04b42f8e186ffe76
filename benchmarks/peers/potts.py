"""ALPS's spinmc on the 3-state Potts model. Its start-up and warm-up are not counted."""

import os
import tempfile
from pathlib import Path

import pyalps

from benchmarks.harness import timed

_LATTICES = {2: "square lattice", 3: "simple cubic lattice"}
_SECONDS = 2.0  # of the run that is measured


def _run(point: dict, update: str, sweeps: int, warmup: int) -> tuple[float, dict]:
    os.chdir(tempfile.mkdtemp(dir=point["scratch"]))
    fields = {"LATTICE": _LATTICES[point["dim"]], "L": point["size"], "T": point["temperature"]}
    fields |= {"MODEL": "Potts", "q": 3, "J": 1, "UPDATE": update}
    job = pyalps.writeInputFiles("job", [fields | {"THERMALIZATION": warmup, "SWEEPS": sweeps}], 1)
    seconds, _ = timed(lambda: pyalps.runApplication("spinmc", job, Tmin=0.05))
    (found,) = pyalps.loadMeasurements(pyalps.getResultFiles(prefix="job"))
    return seconds, {each.props["observable"]: each.y[0] for each in found}


def best(**point) -> dict:
    """Seconds for an independent energy, from ALPS's own binning, by the better of its updates."""
    results, home = [], Path.cwd()
    for update in ("local", "cluster"):
        sweeps, warmup = 2000, 1000
        idle, few = _run(point, update, 100, warmup)
        while True:
            seconds, found = _run(point, update, sweeps, warmup)
            if seconds - idle > _SECONDS:
                break
            sweeps *= 3
        energy = found["Energy Density"]
        each = (seconds - idle) / (energy.count - few["Energy Density"].count)
        cost = each * (1 + 2 * energy.tau)
        results.append(
            {"name": f"pyalps {update}", "cost": cost, "energy": [energy.mean, energy.error]}
        )
    os.chdir(home)
    return min(results, key=lambda result: result["cost"])
