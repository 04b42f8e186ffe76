"""What is known of a study's transition beforehand: by theory, or by its `universality`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from spinperc_core.errors import InputError
from spinperc_core.models.built_in import Ising, Percolation, Potts
from spinperc_scaling.estimate import Estimate

if TYPE_CHECKING:
    from spinperc_flows.study import Study

BALANCE = "balance"  # R₂/(R₂ + q R₀), which is ½ where the critical polynomial R₂ − q R₀ is 0

# ν and ω, by class, dimension and number of states. In 2D, ω depends on the edges and observable.
_EXPONENTS: dict[tuple[str, int, int | None], tuple[float, float | None]] = {
    ("percolation", 2, None): (4 / 3, None),
    ("percolation", 3, None): (1 / 1.1410, 1.2),
    ("ising", 2, None): (1, None),
    ("ising", 3, None): (0.629971, 0.83),
    ("potts", 2, 2): (1, None),
    ("potts", 3, 2): (0.629971, 0.83),
    ("potts", 2, 3): (5 / 6, 0.8),
}


@dataclass(frozen=True)
class Anchor:
    """Probabilities whose `levels` at the threshold are known, and their corrections' exponents."""

    method: str
    levels: dict[str, Estimate] = field(hash=False)
    omegas: tuple[float, ...]
    q: int = 1


# On a cube with periodic edges, from arXiv:1302.0421
_CUBIC_PERCOLATION = Anchor(
    "the wrapping probabilities of 3D percolation",
    {
        "wrap_axis": Estimate(0.25780, 0.00006),
        "wrap_any": Estimate(0.45998, 0.00008),
        "wrap_all": Estimate(0.08044, 0.00008),
    },
    (1.0, 1.4, 2.0, 3.0),
)


def _polynomial(q: int) -> Anchor:
    """Its root is off by about L⁻⁴, so ω is 4 − 1/ν: 2.5 or more."""
    return Anchor("the critical polynomial", {BALANCE: Estimate(0.5, 0)}, (2.5, 3.25, 4.25, 5.5), q)


def exponents_of(study: "Study") -> tuple[float, float | None]:
    """ν and ω of the study's `universality`."""
    states = len(study.system.model.states) if study.universality == "potts" else None
    try:
        return _EXPONENTS[str(study.universality), study.dim, states]
    except KeyError:
        raise InputError(
            f"universality: the Potts model with {states} states has no plain power laws in "
            f"{study.dim}D; leave it out"
        ) from None


def anchor_of(study: "Study") -> Anchor | None:
    """The critical polynomial is a theorem for sampled percolation and FK clusters in 2D."""
    system, geometry = study.system, study.system.cluster_geometry
    if not geometry.periodic:
        return None
    sampled = not study.imported
    if study.clusters == "fk" and not system.in_field:
        states = len(system.model.states)
        holds = sampled and system.kind in (Ising, Potts) and study.dim == 2 and states <= 4
        return _polynomial(states) if holds and system.subject == "all" else None
    # Two signs that may both wrap are two percolations, not one.
    one_kind = system.subject != "all" or (system.in_field and not system.geometric)
    assumed = study.universality == "percolation" and one_kind
    if study.dim == 3:
        cube = geometry.lattice == "cubic" and len(set(study.aspect or [1])) == 1
        return _CUBIC_PERCOLATION if assumed and cube else None
    bonds_cross = geometry.neighbours and system.bond_probability_at(0.5) is not None
    proven = sampled and issubclass(system.kind, Percolation)
    return _polynomial(1) if (proven or assumed) and not bonds_cross else None
