"""What a model is. A user's own model subclasses `Model`, and gives its states and energies."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.limits import MAX_ENERGY, MAX_STATES

if TYPE_CHECKING:  # a study is checked without loading Numba
    from spinperc_core.lattice import Lattices

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Parameter:
    """One with no `default` must be given. A `whole` one is an integer, and cannot be scanned."""

    symbol: str
    default: float | None = None
    low: float = -MAX_ENERGY
    high: float = MAX_ENERGY
    whole: bool = False

    def admits(self, value: float) -> bool:
        return self.low <= value <= self.high

    def checked(self, name: str, value: Any) -> float:
        """4, 4.0 and np.float32(4), or 0.0 and −0.0, are the same model and the same data set."""
        if value is None:
            raise InputError(f"{name} is missing")
        if not isinstance(value, Integral if self.whole else Real):
            kind = "a whole number" if self.whole else "a number"
            raise InputError(f"{name} must be {kind}, not {value!r}")
        if not self.admits(float(value)):
            domain = f"from {self.low:g} to {self.high:g}"
            if self.low == math.ulp(0):
                domain = "above 0 and finite"
            raise InputError(f"{name} must be {domain}, not {value}")
        return int(float(value)) if self.whole else float(value) + 0.0


TEMPERATURE = Parameter("T", low=math.ulp(0), high=float(np.finfo(float).max))
PROBABILITY = Parameter("p", low=0, high=1)


class Measured(NamedTuple):
    """For each site of each lattice. `order` is the order parameter's length, such as |m|."""

    energy: Floats
    magnetization: Floats
    order: Floats


class Conjugate(NamedTuple):
    """A lattice's weight depends on a parameter x as exp(coupling(x) · sites · column)."""

    column: str
    coupling: Callable[[float], float]


class Model:
    """Spins with the weight exp(−E/T), where E = Σ bond_energy(s_i, s_j) + Σ site_energy(s_i).

    A subclass has a `name`, its `states` as integers, and its `parameters` beside the temperature.
    Its methods find the value of each parameter as an attribute.
    """

    name: ClassVar[str]
    states: tuple[int, ...]
    parameters: ClassVar[Mapping[str, Parameter]] = {}

    # The rest is what spinperc asks of a model. Built-in ones answer faster, or know more.
    thermal: ClassVar[bool] = True
    control: ClassVar[str] = "temperature"  # what a study scans unless it says otherwise
    may_be_first_order: ClassVar[bool] = True
    fk_coupling: ClassVar[float | None] = None  # J in the Fortuin–Kasteleyn bond, 1 − exp(−J/T)
    temperature: float

    def bond_energy(self, a: int, b: int) -> float:
        raise InputError(f"the model {self.name!r} needs a method bond_energy(self, a, b)")

    def site_energy(self, a: int) -> float:
        return 0.0

    def __init__(self, *in_order: float, **named: Any) -> None:
        domains = self.domains()
        given = dict(zip(domains, in_order, strict=False)) | named
        for name in given.keys() - domains.keys():
            raise InputError(
                f"{name} is no parameter of the model {self.name!r}, which has {', '.join(domains)}"
            )
        self.values = {
            name: domain.checked(name, given.get(name, domain.default))
            for name, domain in domains.items()
        }
        vars(self).update(self.values)

    def __repr__(self) -> str:
        domains = self.domains()
        return ", ".join(f"{domains[name].symbol}={value}" for name, value in self.values.items())

    @classmethod
    def domains(cls) -> dict[str, Parameter]:
        return {"temperature": TEMPERATURE, **cls.parameters}

    @classmethod
    def conjugate(cls, parameter: str, values: Mapping[str, Any]) -> Conjugate | None:
        """What reweighting in this parameter needs, with the others at these values."""
        return Conjugate("e", lambda t: -1 / t) if parameter == "temperature" else None

    @property
    def title(self) -> str:
        return f"{self.name} model"

    def identity(self) -> dict[str, Any]:
        """All that determines its lattices. The energies count, since a user's file may change."""
        tables = [self.states, self.pair_energies.tolist(), self.site_energies.tolist()]
        digest = hashlib.sha256(repr(tables).encode()).hexdigest()[:16]
        return {"model": self.name, **self.values, "energies": digest}

    def known(self, geometry: Geometry) -> dict[str, str]:
        """Published values of its transition on this lattice."""
        return {}

    @cached_property
    def pair_energies(self) -> Floats:
        table = self._table([[self.bond_energy(a, b) for b in self.states] for a in self.states])
        if not np.allclose(table, table.T, rtol=1e-12, atol=1e-12):
            raise InputError(f"bond_energy(a, b) of {self.name!r} must equal bond_energy(b, a)")
        return table

    @cached_property
    def site_energies(self) -> Floats:
        return self._table([self.site_energy(a) for a in self.states])

    def _table(self, energies: list[Any]) -> Floats:
        states = self.states
        valid = all(isinstance(state, Integral) and abs(int(state)) < 128 for state in states)
        if not (valid and 2 <= len(set(states)) == len(states) <= MAX_STATES):
            raise InputError(
                f"the states of {self.name!r} must be 2 to {MAX_STATES} different integers "
                "from −127 to 127"
            )
        table = np.array(energies, np.float64)
        if not (np.abs(table) <= MAX_ENERGY).all():
            raise InputError(f"the energies of {self.name!r} must be finite numbers at {self!r}")
        return table

    def uniform_energies(self, geometry: Geometry) -> Floats:
        """For each site of a lattice that is all in one state."""
        return self.site_energies + geometry.coordination / 2 * np.diag(self.pair_energies)

    def is_symmetric(self, geometry: Geometry) -> bool:
        """Whether ordering breaks a symmetry, as it does not in a field."""
        lowest, second = np.sort(self.uniform_energies(geometry))[:2]
        return math.isclose(lowest, second, rel_tol=1e-12, abs_tol=1e-12)

    @property
    def is_signed(self) -> bool:
        """Whether the states are spin values, as −1, 0, 1, and not mere labels."""
        return sorted(self.states) == sorted(-state for state in self.states)

    def measure(self, lattices: "Lattices") -> Measured:
        """Spin values have their mean as m. For labels, m is the excess of the first state."""
        shares = lattices.state_counts() / lattices.sites
        energy = self._bond_energies(lattices) / lattices.sites
        energy += (shares * self.site_energies).sum(axis=1)
        if self.is_signed:
            magnetization = (shares * self.states).sum(axis=1)
            return Measured(energy, magnetization, np.abs(magnetization))
        q = len(self.states)
        length = np.sqrt(((q * (shares**2).sum(axis=1) - 1) / (q - 1)).clip(0))
        return Measured(energy, (q * shares[:, 0] - 1) / (q - 1), length)

    @cached_property
    def potts_coupling(self) -> float | None:
        """J, if a bond costs just that much more between any two different states."""
        equal = np.eye(len(self.states), dtype=np.bool_)
        low, high = np.unique(self.pair_energies[equal]), np.unique(self.pair_energies[~equal])
        return float(high[0] - low[0]) if len(low) == len(high) == 1 else None

    def _bond_energies(self, lattices: "Lattices") -> Floats:
        from spinperc_core import counting

        if self.potts_coupling is None:
            return counting.bond_sum(lattices, self.pair_energies)
        all_equal = self.pair_energies[0, 0] * counting.bond_count(lattices.geometry)
        return all_equal + self.potts_coupling * counting.unequal_bonds(lattices)
