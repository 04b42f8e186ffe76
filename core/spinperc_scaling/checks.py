"""A named check on an analysis, and the words in which its advice reaches the user."""

from collections.abc import Callable
from dataclasses import dataclass

from spinperc_scaling.estimate import NoEstimateError


@dataclass(frozen=True)
class Check:
    """`value` is what was measured, and `detail` says so in words. `advice` is for a failure."""

    name: str
    passed: bool
    value: float | None
    detail: str
    advice: str = ""

    @classmethod
    def of(cls, name: str, passed: bool, value: float | None, detail: str, advice: str) -> "Check":
        measured = None if value is None else float(value)
        return cls(name, bool(passed), measured, detail, "" if passed else advice)

    def __str__(self) -> str:
        return f"{self.detail}; {self.advice}" if self.advice else self.detail

    def required(self) -> "Check":
        """For a check whose failure withholds the estimate."""
        if not self.passed:
            raise WithheldError(self)
        return self


class WithheldError(NoEstimateError):
    def __init__(self, check: Check) -> None:
        super().__init__(str(check))
        self.check = check


def _smaller_errors(factor: float) -> str:
    return f"about {factor:.0f} times the samples would do"


@dataclass(frozen=True)
class Advice:
    """What the user of one interface can do. `more_samples` takes the factor that is needed."""

    x: str = "x"
    wider_range: str = "add points over a wider range of x"
    one_transition: str = "keep only the rows about one of them"
    finer_grid: str = "add points where the curves change fastest"
    larger_sizes: str = "add larger sizes"
    better_data: str = "check the errors, or add larger sizes"
    scale_y: str | None = "pass scale_y=True"  # None where y is known to need no power of L
    more_samples: Callable[[float], str] = _smaller_errors
