"""What a refit holds fixed, and which sizes it keeps."""

from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any

from spinperc_core.errors import InputError
from spinperc_flows.measurements import Measurements
from spinperc_flows.refusals import FEWEST_SIZES
from spinperc_flows.study import Study
from spinperc_scaling.collapse import Options


@dataclass(frozen=True)
class Choices:
    """The sizes hold for every estimator, and the rest for wrapping. None leaves it to the data."""

    min_size: float | None = None
    max_size: float | None = None
    window: float | None = None
    threshold: float | None = None
    nu: float | None = None
    omega: float | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not isinstance(value, Real):
                raise InputError(f"{name} must be one number, not {value!r}")
        self._over(Options())  # which checks their ranges

    def given(self) -> dict[str, float]:
        return {name: float(value) for name, value in asdict(self).items() if value is not None}

    def options(self, study: Study) -> Options:
        """Those of the wrapping collapse."""
        known = study.wrapping
        return self._over(Options(threshold=known.threshold, nu=known.nu, omega=known.omega))

    def _over(self, options: Options) -> Options:
        held: dict[str, Any] = self.given()
        held.pop("max_size", None)
        return replace(options, **held)

    def kept(self, measurements: Measurements) -> Measurements:
        """Without the points, curves and learners' fits of the other sizes."""
        if self.min_size is None and self.max_size is None:
            return measurements
        sizes = sorted({point.size for point in measurements.points})
        low = sizes[0] if self.min_size is None else self.min_size
        high = sizes[-1] if self.max_size is None else self.max_size
        kept = [size for size in sizes if low <= size <= high]
        if len(kept) < FEWEST_SIZES:
            raise InputError(
                f"a fit needs {FEWEST_SIZES} sizes, but L from {low:g} to {high:g} leaves "
                f"{len(kept)} of {', '.join(map(str, sizes))}"
            )
        parts: dict[str, Any] = {}
        for name in (each.name for each in fields(measurements)):
            part = getattr(measurements, name)
            if isinstance(part, dict):
                parts[name] = {size: each for size, each in part.items() if size in kept}
            elif isinstance(part, list) and all(hasattr(each, "size") for each in part):
                parts[name] = [each for each in part if each.size in kept]
        return replace(measurements, **parts)


FREE = Choices()
