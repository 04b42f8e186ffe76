"""The models that come with spinperc."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from spinperc_core.geometry import Geometry
from spinperc_core.limits import MAX_STATES
from spinperc_core.models.base import PROBABILITY, Conjugate, Measured, Model, Parameter

if TYPE_CHECKING:
    from spinperc_core.lattice import Lattices

FIELD = Parameter("H", default=0.0)

# Critical exponents, by dimension. The fractal dimension is that of Fortuin–Kasteleyn clusters.
PERCOLATION = {
    2: {"nu": "4/3", "fractal_dimension": "91/48 = 1.89583"},
    3: {"nu": "0.8764(12)", "fractal_dimension": "2.52295(15)"},
}
_ISING = {
    2: {"nu": "1", "fractal_dimension": "15/8 = 1.875", "geometric": "187/96 = 1.94792"},
    3: {"nu": "0.629912(86)", "fractal_dimension": "2.48185"},
}
_POTTS_2D = {
    3: {"nu": "5/6", "fractal_dimension": "28/15 = 1.86667", "geometric": "153/80 = 1.9125"},
    4: {"nu": "2/3", "fractal_dimension": "15/8 = 1.875"},
    8: {"latent_heat": "0.486358"},
    10: {"latent_heat": "0.696049"},
}


def logit(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)


class BuiltIn(Model):
    def identity(self) -> dict[str, Any]:
        return {"model": self.name, **self.values}


class Ising(BuiltIn):
    """E = −Σ s_i s_j − H Σ s_i."""

    name, title = "ising", "Ising model"
    states = (-1, 1)
    parameters: ClassVar = {"field": FIELD}
    may_be_first_order = False
    fk_coupling = 2.0
    field: float

    def bond_energy(self, a: int, b: int) -> float:
        return -a * b

    def site_energy(self, a: int) -> float:
        return -self.field * a

    @classmethod
    def conjugate(cls, parameter: str, values: Mapping[str, Any]) -> Conjugate | None:
        if parameter == "field":
            return Conjugate("m", lambda field: field / values["temperature"])
        return super().conjugate(parameter, values)

    def is_symmetric(self, geometry: Geometry) -> bool:
        return not self.field

    def known(self, geometry: Geometry) -> dict[str, str]:
        curie_point = geometry.cell.known.get("ising")
        if self.field or not curie_point:
            return {}
        return {"threshold": curie_point, **_ISING[geometry.dim]}

    def measure(self, lattices: "Lattices") -> Measured:
        from spinperc_core.counting import unequal_bonds

        up = lattices.population()
        return self.measure_counts(unequal_bonds(lattices), up, lattices.geometry)

    def measure_counts(self, unequal: np.ndarray, up: np.ndarray, geometry: Geometry) -> Measured:
        """From the numbers of unequal bonds and of up spins."""
        from spinperc_core.counting import bond_count

        sites = geometry.sites
        m = 2 * (up / sites) - 1
        energy = 2 * (unequal / sites) - bond_count(geometry) / sites - self.field * m
        return Measured(energy, m, np.abs(m))

    @property
    def bond_probability(self) -> float:
        """That of a Fortuin–Kasteleyn bond between equal spins."""
        return -math.expm1(-2 / self.temperature)

    @property
    def reduced_field(self) -> float:
        """2H/T: the logarithm of the odds of up against down, for each spin."""
        return min(max(2 * self.field / self.temperature, -1e100), 1e100)


class Potts(BuiltIn):
    """E = −Σ δ(s_i, s_j) − H Σ δ(s_i, 0), with the states 0 … q − 1."""

    name = "potts"
    parameters: ClassVar = {"field": FIELD, "q": Parameter("q", None, 2, MAX_STATES, whole=True)}
    fk_coupling = 1.0
    field: float
    q: int

    def __init__(self, *in_order: float, **named: Any) -> None:
        super().__init__(*in_order, **named)
        self.states = tuple(range(self.q))

    @property
    def title(self) -> str:
        return f"{self.q}-state Potts model"

    def bond_energy(self, a: int, b: int) -> float:
        return -(a == b)

    def site_energy(self, a: int) -> float:
        return -self.field * (a == 0)

    @classmethod
    def conjugate(cls, parameter: str, values: Mapping[str, Any]) -> Conjugate | None:
        if parameter == "field":  # the share of state 0 is (1 + (q − 1) m)/q
            return Conjugate("m", lambda h: (1 - 1 / values["q"]) * h / values["temperature"])
        return super().conjugate(parameter, values)

    def is_symmetric(self, geometry: Geometry) -> bool:
        return not self.field

    def known(self, geometry: Geometry) -> dict[str, str]:
        if self.field:
            return {}
        if geometry.lattice == "square":
            exponents = _ISING[2] if self.q == 2 else _POTTS_2D.get(self.q, {})
            return {"threshold": f"{1 / math.log1p(math.sqrt(self.q)):.7f}", **exponents}
        return {"threshold": "1.81632(3)"} if (geometry.lattice, self.q) == ("cubic", 3) else {}


class Percolation(BuiltIn):
    """An occupied site is +1. There is no Markov chain, and e and m are those of Ising spins."""

    states = (-1, 1)
    thermal, control, may_be_first_order = False, "probability", False
    probability: float

    @classmethod
    def domains(cls) -> dict[str, Parameter]:
        return {"probability": PROBABILITY}

    @property
    def title(self) -> str:
        return f"{self.name} percolation"

    @property
    def occupation(self) -> float:
        """The probability of each site."""
        return self.probability

    @property
    def dilution(self) -> float | None:
        """The probability of each bond, if the model has one."""
        return None

    def is_symmetric(self, geometry: Geometry) -> bool:
        return False

    def known(self, geometry: Geometry) -> dict[str, str]:
        threshold = geometry.cell.known.get(self.name)
        return {"threshold": threshold, **PERCOLATION[geometry.dim]} if threshold else {}

    def measure(self, lattices: "Lattices") -> Measured:
        return Ising(1).measure(lattices)


class SitePercolation(Percolation):
    """Each site is occupied with the same probability, whatever the others are."""

    name = "site"

    @classmethod
    def conjugate(cls, parameter: str, values: Mapping[str, Any]) -> Conjugate | None:
        return Conjugate("m", lambda p: logit(p) / 2) if parameter == "probability" else None


class BondPercolation(Percolation):
    """Every site is occupied. Its bonds are drawn when it is labelled, as all random bonds are."""

    name = "bond"

    @classmethod
    def conjugate(cls, parameter: str, values: Mapping[str, Any]) -> Conjugate | None:
        return Conjugate("bonds", logit) if parameter == "probability" else None

    @property
    def occupation(self) -> float:
        return 1.0

    @property
    def dilution(self) -> float | None:
        return self.probability


BUILT_IN: dict[str, type[Model]] = {
    model.name: model for model in (Ising, Potts, SitePercolation, BondPercolation)
}
