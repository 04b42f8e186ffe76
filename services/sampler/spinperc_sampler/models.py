"""The models that can be sampled, and what a caller may ask for."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from spinperc_core.errors import InputError
from spinperc_core.limits import MAX_SAMPLES, check_geometry

ALGORITHMS = ("auto", "wolff", "swendsen-wang", "metropolis")
DEVICES = ("auto", "cpu", "cuda")
MAX_FIELD = 1e100  # so that sums of energies cannot overflow


def _make_floats(model: object) -> None:
    """4, 4.0 and np.float32(4), or 0.0 and -0.0, are the same model and the same data set."""
    for name, value in vars(model).items():
        if not isinstance(value, Real):
            raise InputError(f"{name} must be a number, not {value!r}")
        object.__setattr__(model, name, float(value) + 0.0)


@dataclass(frozen=True)
class Ising:
    """E = −Σ s_i s_j − H Σ s_i."""

    temperature: float
    field: float = 0.0

    def __post_init__(self) -> None:
        _make_floats(self)
        if not 0 < self.temperature < math.inf:
            raise InputError(f"temperature must be above 0 and finite, not {self.temperature}")
        if not abs(self.field) <= MAX_FIELD:
            raise InputError(f"field must be from {-MAX_FIELD} to {MAX_FIELD}, not {self.field}")

    @property
    def bond_probability(self) -> float:
        """That of a Fortuin–Kasteleyn bond between equal spins."""
        return -math.expm1(-2 / self.temperature)

    @property
    def reduced_field(self) -> float:
        """2H/T: the logarithm of the odds of up against down, for each spin."""
        return min(max(2 * self.field / self.temperature, -1e100), 1e100)

    def parameters(self) -> dict[str, Any]:
        return {"model": "ising", "temperature": self.temperature, "field": self.field}


@dataclass(frozen=True)
class SitePercolation:
    """Each site is occupied with the same probability, whatever the others are."""

    probability: float

    def __post_init__(self) -> None:
        _make_floats(self)
        if not 0 <= self.probability <= 1:
            raise InputError(f"probability must be from 0 to 1, not {self.probability}")

    def parameters(self) -> dict[str, Any]:
        return {"model": "site", "probability": self.probability}


@dataclass(frozen=True)
class Source:
    """An endless sequence of samples. Its fields determine every one of them."""

    model: Ising | SitePercolation
    size: int
    dim: int = 3
    seed: int = 0
    algorithm: str = "auto"
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name in ("size", "dim", "seed"):
            if not isinstance(getattr(self, name), Integral):
                raise InputError(f"{name} must be a whole number, not {getattr(self, name)!r}")
        check_geometry(self.size, self.dim)
        if not 0 <= self.seed < 2**64:
            raise InputError(f"seed must be from 0 to 2^64 - 1, not {self.seed}")
        for name, choices in (("algorithm", ALGORITHMS), ("device", DEVICES)):
            if (choice := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {choice!r}")

    @property
    def sites(self) -> int:
        return int(self.size) ** int(self.dim)

    def parameters(self) -> dict[str, Any]:
        numbers = {"size": int(self.size), "dim": int(self.dim), "seed": int(self.seed)}
        choices = {"algorithm": self.algorithm, "device": self.device}
        return self.model.parameters() | numbers | choices


def check_count(count: int) -> None:
    if not isinstance(count, Integral) or not 1 <= count <= MAX_SAMPLES:
        raise InputError(f"count must be a whole number from 1 to {MAX_SAMPLES:,}, not {count!r}")
