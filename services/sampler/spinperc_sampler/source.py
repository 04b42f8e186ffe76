"""What a caller may ask for."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.limits import GROUP, MAX_SAMPLES
from spinperc_core.models.base import Model
from spinperc_core.models.updates import check_updates


@dataclass(frozen=True)
class Source:
    """An endless sequence of samples. Its fields determine every one of them."""

    model: Model
    geometry: Geometry
    seed: int = 0
    algorithm: str = "auto"
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral):
            raise InputError(f"seed must be a whole number, not {self.seed!r}")
        if not 0 <= self.seed < 2**64:
            raise InputError(f"seed must be from 0 to 2^64 - 1, not {self.seed}")
        check_updates(self.model, self.geometry, self.algorithm, self.device)

    def parameters(self) -> dict[str, Any]:
        choices = {"seed": int(self.seed), "algorithm": self.algorithm, "device": self.device}
        return self.model.identity() | self.geometry.fields() | choices


def check_count(count: int) -> None:
    if not isinstance(count, Integral) or not 1 <= count <= MAX_SAMPLES:
        raise InputError(f"count must be a whole number from 1 to {MAX_SAMPLES:,}, not {count!r}")


def check_range(first: int, count: int) -> None:
    check_count(count)
    if first % GROUP or first + count >= 2**31:
        raise InputError(f"first must be a multiple of {GROUP} below 2^31, not {first}")
