"""Systems whose threshold and ν are known.

The analysis was developed on one half. The other half only judges it, so a change to the analysis
must not be tuned on that. Nor on the other models and lattices, which are judged apart.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from spinperc_core.unit_cells import LATTICES

ISING_2D, ISING_3D = 2 / math.log(1 + math.sqrt(2)), 1 / 0.221654626
NU_ISING_3D, NU_PERCOLATION_3D = 0.62991, 1 / 1.1410
DEVELOPMENT, HELD_OUT, OTHER_MODELS = "development", "held out", "other models and lattices"

ASSUMED = "with a universality class"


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
    first_order: bool = False
    nu_is_known: bool = True
    sizes: tuple[list[int], ...] = ()  # to choose from, if the usual ones do not suit it
    cost: float = 1  # of a site, against the usual

    @property
    def has_nu(self) -> bool:
        return self.nu_is_known and not self.first_order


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


def _other(name: str, fields: dict[str, Any], *known: float, **more: Any) -> System:
    return System(name, OTHER_MODELS, fields, *known, **more)  # type: ignore[arg-type]


def _percolation(model: str, lattice: str, threshold: float, **fields: Any) -> System:
    cell = LATTICES[lattice]
    nu = 4 / 3 if cell.dim == 2 else NU_PERCOLATION_3D
    width = min(threshold, 0.5) * (0.8 if cell.dim == 2 else 1.2) / math.sqrt(cell.basis)
    name = " ".join([model, lattice, *map(str, fields.values())])
    return _other(
        name, {"model": model, "lattice": lattice, **fields}, threshold, nu, width, cost=2
    )


def _fk(lattice: str, curie_point: float) -> System:
    cell = LATTICES[lattice]
    nu, width = 1 if cell.dim == 2 else NU_ISING_3D, curie_point / math.sqrt(cell.basis)
    fields = {"lattice": lattice, "clusters": "fk"}
    return _other(f"FK {lattice}", fields, curie_point, nu, width, cost=2 * cell.basis)


def _assuming(system: System, universality: str) -> System:
    name, fields = (
        f"{system.name} as {universality}",
        system.fields | {"universality": universality},
    )
    return replace(system, name=name, half=ASSUMED, fields=fields)


def _potts(q: int, dim: int, clusters: str = "fk") -> dict[str, Any]:
    return {"model": "potts", "q": q, "dim": dim, "clusters": clusters}


def _potts_point(q: int) -> float:
    return 1 / math.log1p(math.sqrt(q))


def _bonds_at(dim: int, curie_point: float, nu: float) -> System:
    fields = {"dim": dim, "temperature": curie_point, "scan": {"parameter": "bond_probability"}}
    threshold = -math.expm1(-2 / curie_point)
    return _other(f"bonds at T_c {dim}D", fields, threshold, nu, 0.25, nu_is_known=dim == 2)


_TRIANGULAR_BOND = 2 * math.sin(math.pi / 18)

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
    _percolation("site", "triangular", 0.5),
    _percolation("site", "honeycomb", 0.697040230),
    _percolation("site", "kagome", 1 - _TRIANGULAR_BOND),
    _percolation("site", "bcc", 0.2459615),
    _percolation("site", "fcc", 0.19923517),
    _percolation("site", "square", 0.40725395, neighbours=8),
    replace(_percolation("site", "cubic", 0.1372, neighbours=18), threshold_error=0.0001),
    _percolation("site", "cubic", 0.0976445, neighbours=26),
    _percolation("site", "square", 0.59274605, boundary="open"),
    _percolation("site", "cubic", 0.31160768, boundary="open"),
    _percolation("bond", "square", 0.5, aspect=[1, 2]),
    _percolation("bond", "triangular", _TRIANGULAR_BOND),
    _percolation("bond", "honeycomb", 1 - _TRIANGULAR_BOND),
    _percolation("bond", "kagome", 0.524404999),
    _percolation("bond", "cubic", 0.24881185),
    _percolation("bond", "bcc", 0.18028762),
    _percolation("bond", "fcc", 0.12016377),
    _fk("triangular", 4 / math.log(3)),
    _fk("honeycomb", 2 / math.log(2 + math.sqrt(3))),
    _fk("kagome", 4 / math.log(3 + 2 * math.sqrt(3))),
    _fk("bcc", 1 / 0.1573725),
    _fk("fcc", 1 / 0.102069),
    _bonds_at(2, ISING_2D, 24 / 13),
    _bonds_at(3, ISING_3D, 1.3),
    _other("Potts q=2", _potts(2, 2), _potts_point(2), 1, 1.15, cost=2),
    _other("Potts q=3", _potts(3, 2), _potts_point(3), 5 / 6, 0.9, cost=8),
    _other("Potts q=3 geometric", _potts(3, 2, "geometric"), _potts_point(3), 5 / 6, 1.2, cost=8),
    _other(
        "Potts q=8",
        _potts(8, 2),
        _potts_point(8),
        0.55,
        1.2,
        first_order=True,
        sizes=([8, 12, 16], [10, 14, 20], [8, 12, 16, 24]),
        cost=100,
    ),
    _other(
        "Potts q=3 3D",
        _potts(3, 3),
        1 / 0.550565,
        0.47,
        2.2,
        0.00003,
        first_order=True,
        sizes=([8, 10, 12], [8, 12, 16], [6, 10, 16]),
        cost=30,
    ),
    _other(
        "Blume–Capel",
        {"model": "blume-capel", "dim": 2},
        1.6938,
        1,
        2,
        0.0001,
        sizes=([8, 12, 16], [8, 16, 32], [6, 12, 24]),
        cost=20,
    ),
]

_CLASSES = {
    "percolation": ["site 3D", "bond 3D", "minority 3D", "bond 2D", "bond cubic",
                    "site bcc", "site cubic 26", "site square open"],
    "ising": ["FK 3D", "FK bcc", "geometric 2D"],
    "potts": ["Potts q=3 geometric"],
}  # fmt: skip
SYSTEMS += [
    _assuming(system, universality)
    for universality, names in _CLASSES.items()
    for system in SYSTEMS
    if system.name in names
]
