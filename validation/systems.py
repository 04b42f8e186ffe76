"""Systems whose threshold and ν are known.

The analysis was developed on one half. The other half only judges it, so a change to the analysis
must not be tuned on that.
"""

import math
from dataclasses import dataclass
from typing import Any

ISING_2D, ISING_3D = 2 / math.log(1 + math.sqrt(2)), 1 / 0.221654626
NU_ISING_3D, NU_PERCOLATION_3D = 0.62991, 1 / 1.1410
DEVELOPMENT, HELD_OUT = "development", "held out"


@dataclass(frozen=True)
class System:
    """The wrapping probability steps over about `width` · L^(−1/ν). That only places the scans."""

    name: str
    half: str
    fields: dict[str, Any]
    threshold: float
    nu: float
    width: float
    threshold_error: float = 0.0


def _bond(dim: int) -> dict[str, Any]:
    """In a field that aligns every spin, FK clusters are those of bond percolation."""
    return {"dim": dim, "clusters": "fk", "field": 100}


def _temperature(bond_probability: float) -> float:
    return -2 / math.log1p(-bond_probability)


def _diluted(dim: int, bond_probability: float) -> dict[str, Any]:
    return {"dim": dim, "bond_probability": bond_probability}


def _critical_bonds(dim: int, curie_point: float) -> dict[str, Any]:
    """The FK probability of T_c, held fixed while T is scanned. Its corrections fade slowly."""
    return _diluted(dim, -math.expm1(-2 / curie_point))


SYSTEMS = [
    System("site 2D", DEVELOPMENT, {"model": "site", "dim": 2}, 0.59274605, 4 / 3, 0.42),
    System("bond 3D", DEVELOPMENT, _bond(3), _temperature(0.24881185), NU_PERCOLATION_3D, 7),
    System("FK 2D", DEVELOPMENT, {"dim": 2, "clusters": "fk"}, ISING_2D, 1, 2.3),
    System("geometric 2D", DEVELOPMENT, {"dim": 2}, ISING_2D, 1, 4),
    System("diluted 0.7 2D", DEVELOPMENT, _diluted(2, 0.7), ISING_2D, 1, 3.5),
    # No value is published. This is the `threshold` preset's, from far larger lattices.
    System("minority 3D", DEVELOPMENT, {"dim": 3}, 4.3032, NU_PERCOLATION_3D, 2, 0.0004),
    System("site 3D", HELD_OUT, {"model": "site", "dim": 3}, 0.31160768, NU_PERCOLATION_3D, 0.42),
    System("bond 2D", HELD_OUT, _bond(2), _temperature(0.5), 4 / 3, 3),
    System("FK 3D", HELD_OUT, {"dim": 3, "clusters": "fk"}, ISING_3D, NU_ISING_3D, 5.5),
    System("diluted 0.85 2D", HELD_OUT, _diluted(2, 0.85), ISING_2D, 1, 4),
    System("critical bonds 2D", HELD_OUT, _critical_bonds(2, ISING_2D), ISING_2D, 1, 3),
    System("critical bonds 3D", HELD_OUT, _critical_bonds(3, ISING_3D), ISING_3D, NU_ISING_3D, 7),
]
