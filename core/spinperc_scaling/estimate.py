"""A measured number, and the failure to measure one."""

import math
from dataclasses import asdict, dataclass


class NoEstimateError(Exception):
    """The data are well formed but cannot give the estimate. The message is the reason."""


@dataclass(frozen=True, repr=False)
class Estimate:
    """`error` is statistical, one standard deviation. `systematic` is the rest of the total."""

    value: float
    error: float
    systematic: float = 0.0

    def __post_init__(self) -> None:
        for name, number in asdict(self).items():
            object.__setattr__(self, name, float(number))

    @property
    def total(self) -> float:
        return math.hypot(self.error, self.systematic)

    def widened(self, systematic: float) -> "Estimate":
        return Estimate(self.value, self.error, math.hypot(self.systematic, systematic))

    def to_dict(self) -> dict[str, float]:
        return asdict(self)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        """The digits that the total error justifies: 4.475(4), or 4.4752(12) after a 1 or 2."""
        if not self.total:
            return repr(self.value)
        mantissa, exponent = f"{self.total:.1e}".split("e")
        places = (mantissa < "3") - int(exponent)
        error = round(self.total, places)
        if places <= 0 or error >= 1:
            shown = max(places, 0)
            return f"{round(self.value, places):z.{shown}f}({error:.{shown}f})"
        return f"{self.value:z.{places}f}({round(error * 10**places)})"

    __repr__ = __str__


def as_dict(estimate: Estimate | None) -> dict[str, float] | None:
    return estimate.to_dict() if estimate else None
