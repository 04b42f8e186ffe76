"""What a study is. The descriptions are also the help of the form in the Prefect UI."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from spinperc_core.errors import InputError
from spinperc_core.limits import MAX_SAMPLES, check_geometry, check_network_size

MAX_CONTROLS = 2000
FEWEST_SIZES = 3  # two sizes fit any straight line
_HALF_FILLED_THRESHOLD = 0.56  # of the bonds between a random half of the cubic lattice's sites

Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    # The form labels each field with its title, so that is the key of study files.
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, frozen=True, field_title_generator=lambda key, _: key
    )


class Grid(Section):
    """Evenly spaced temperatures, or occupation probabilities."""

    start: Positive = Field(description="The first value.")
    stop: Positive = Field(description="The last value, included if a step lands on it.")
    step: float = Field(ge=1e-8, description="The distance between values.")

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.stop < self.start:
            raise ValueError(f"stop ({self.stop}) is below start ({self.start})")
        if (self.stop - self.start) / self.step >= MAX_CONTROLS:
            raise ValueError(f"step gives more than the limit of {MAX_CONTROLS} values")
        return self

    def values(self) -> list[float]:
        # Rounded, so that grids that meet share their data sets.
        count = math.floor((self.stop - self.start) / self.step + 1e-6) + 1
        return [float(f"{self.start + i * self.step:.12g}") for i in range(count)]


class Interval(Section):
    low: Positive = Field(description="The lower end.")
    high: Positive = Field(description="The upper end.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.high <= self.low:
            raise ValueError(f"high ({self.high}) must be above low ({self.low})")
        return self


class Pca(Section):
    """Principal component analysis."""

    enabled: bool = Field(True, description="Whether to run it.")
    window: Interval | None = Field(
        None, description="The part of the scan that is fitted. All of it if unset."
    )
    components: int = Field(1, ge=1, le=16, description="The number of components, K.")
    solver: Literal["lanczos", "full"] = Field(
        "lanczos", description="Lanczos on the packed bits, or scikit-learn's full SVD."
    )


class Dann(Section):
    """The domain-adversarial network."""

    enabled: bool = Field(True, description="Whether to run it.")
    ranges: Interval | None = Field(
        None, description="Label lattices up to low and from high. Searched for if unset."
    )
    members: int = Field(8, ge=2, le=32, description="Networks in the ensemble.")
    steps: int = Field(200, ge=10, le=100_000, description="Steps of each training.")
    batch_size: int = Field(64, ge=8, le=1024, description="Lattices in a step.")
    reversal: float = Field(0.1, ge=0, le=1000, description="The reversed gradient's weight.")


class Wrapping(Section):
    """The threshold from the probability that a cluster winds round the lattice."""

    subject: Literal["auto", "minority", "majority", "all"] = Field(
        "auto",
        description="Whose clusters count. auto: the minority sign's for geometric clusters in "
        "3D, and otherwise all.",
    )
    axes: Literal["auto", "any", "axis", "all"] = Field(
        "auto",
        description="Wrapping round any axis, a given axis, or all axes. auto: all for geometric "
        "clusters in 2D, and otherwise any.",
    )
    threshold: float | None = Field(None, description="Hold the threshold at this known value.")
    nu: Positive | None = Field(None, description="Hold ν at this known value.")
    omega: Positive | None = Field(
        None, description="Hold the exponent of the leading correction to scaling at this value."
    )


class Study(Section):
    """A scan over sizes and temperatures, and the estimators to run on it."""

    name: str = Field(
        "study", min_length=1, max_length=200, description="Names the report and the served model."
    )
    seed: int = Field(1, ge=0, lt=2**63, description="Fixes every random number.")
    model: Literal["ising", "site"] = Field(
        "ising", description="The Ising model, scanned in T, or site percolation, scanned in p."
    )
    dim: int = Field(3, ge=2, le=3, description="The dimension of the lattice.")
    field: float = Field(0.0, description="The external field H of the Ising model.")
    sizes: list[int] = Field([], max_length=32, description="The sides L; at least three.")
    samples: int = Field(2000, ge=32, le=MAX_SAMPLES, description="Lattices at each point.")
    scan: Grid | None = Field(None, description="The uniform grid of T, or of p.")
    refine: list[Grid] = Field([], max_length=16, description="Finer grids, added to the scan.")
    imported: list[str] = Field(
        [], description="Names of imported data, which take the place of sizes, scan and sampler."
    )
    algorithm: Literal["auto", "wolff", "swendsen-wang", "metropolis"] = Field(
        "auto", description="The Monte Carlo update. auto mixes them for speed."
    )
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where to sample.")
    clusters: Literal["geometric", "fk"] = Field(
        "geometric", description="Equal neighbours, or Fortuin–Kasteleyn clusters."
    )
    bond_probability: float | None = Field(
        None, ge=0, le=1, description="Bond equal neighbours with this probability, not always."
    )
    input: Literal["largest", "largest-minority", "spins"] = Field(
        "largest", description="What PCA and the DANN see: a cluster's mask, or the raw spins."
    )
    learn_up_to: int | None = Field(
        None, ge=2, description="Larger sizes skip PCA and the DANN, and keep no lattices."
    )
    measure_only: bool = Field(
        False, description="Keep observables but no lattices. PCA and the DANN do not run."
    )
    target_error: Positive | None = Field(
        None,
        description="Narrow the grid and add samples until the wrapping threshold's total error "
        "is this small.",
    )
    target_nu_error: Positive | None = Field(
        None, description="With target_error, also go on until ν's total error is this small."
    )
    budget: int = Field(
        10**11, ge=1, description="The most sites (samples × L^dim) that target_error may add."
    )
    pca: Pca = Pca()
    dann: Dann = Dann()
    wrapping: Wrapping = Wrapping()

    @field_validator("sizes")
    @classmethod
    def _ascending(cls, sizes: list[int]) -> list[int]:
        return sorted(set(sizes))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.clusters == "fk" and self.bond_probability is not None:
            raise ValueError("bond_probability: FK clusters take theirs from the temperature")
        if self.target_nu_error and not self.target_error:
            raise ValueError("target_nu_error: it needs target_error too")
        if self.target_error and self.wrapping.threshold is not None:
            raise ValueError("target_error: a threshold that is held fixed has no error to lower")
        for grid in self.refine:
            if self.scan and (grid.stop < self.scan.start or grid.start > self.scan.stop):
                raise ValueError(
                    f"refine: {grid.start} to {grid.stop} lies outside the scan; "
                    'change it too, or drop it with --set "refine=[]"'
                )
        if self.model == "site":
            self._check_site()
        if self.imported:
            for name in ("sizes", "scan", "refine", "target_error"):
                if getattr(self, name):
                    raise ValueError(
                        f"{name}: a study of imported data cannot have it; leave it out"
                    )
            return self
        if self.scan is None:
            raise ValueError("scan: give its start, stop and step")
        if len(self.scan.values()) < 4:
            raise ValueError("scan: at least 4 values are needed to find a crossing")
        if len(self.sizes) < FEWEST_SIZES:
            raise ValueError(f"sizes: extrapolation needs at least {FEWEST_SIZES} different sizes")
        if self.learners and not self.measure_only and len(self.learned_sizes) < FEWEST_SIZES:
            raise ValueError(f"learn_up_to: it must leave at least {FEWEST_SIZES} sizes")
        self.check_points(self.sizes, self.scan.values())
        return self

    def _check_site(self) -> None:
        spin_only = {
            "field": self.field != 0,
            "clusters": self.clusters == "fk",
            "algorithm": self.algorithm != "auto",
            "input": self.input == "largest-minority",
            "wrapping.subject": self.wrapping.subject != "auto",
        }
        for name in (name for name, chosen in spin_only.items() if chosen):
            raise ValueError(f"{name}: this choice applies to the Ising model alone")
        if self.controls and self.controls[-1] > 1:
            raise ValueError("scan: an occupation probability cannot be above 1")

    def check_points(self, sizes: list[int], controls: list[float]) -> None:
        """Refuse sizes and control values that a later stage could not take."""
        try:
            for size in sizes:
                check_geometry(size, self.dim)
                if self.dann.enabled and self.learns(size):
                    check_network_size(size, self.dim)
        except InputError as error:
            raise InputError(f"sizes: {error}") from None
        learned = any(map(self.learns, sizes))
        if self.pca.enabled and learned and sum(map(self.in_pca_window, controls)) < 3:
            raise InputError("pca.window: it must hold at least 3 values of the scan")
        ranges = self.dann.ranges
        if (
            ranges
            and learned
            and not (min(controls) <= ranges.low and ranges.high <= max(controls))
        ):
            raise InputError("dann.ranges: low and high must lie within the scan")

    @property
    def controls(self) -> list[float]:
        """Every temperature or probability of the scan and its refinements, ascending."""
        grids = [self.scan, *self.refine] if self.scan else []
        return sorted({value for grid in grids for value in grid.values()})

    @property
    def control_symbol(self) -> str:
        return "T" if self.model == "ising" else "p"

    @property
    def learners(self) -> bool:
        return self.pca.enabled or self.dann.enabled

    def keeps(self, size: int) -> bool:
        """Whether the scan's lattices of this size stay in the store."""
        return not self.measure_only and size <= (self.learn_up_to or size)

    def learns(self, size: int) -> bool:
        """Whether PCA or the DANN sees this size."""
        return self.learners and self.keeps(size)

    @property
    def learned_sizes(self) -> list[int]:
        return [size for size in self.sizes if self.learns(size)]

    @property
    def scanned_sizes(self) -> list[int]:
        """The sizes that get the whole scan. With a target, the larger ones skip it."""
        if self.target_error is None:
            return self.sizes
        return self.learned_sizes or self.sizes[:FEWEST_SIZES]

    def charge(self, size: int) -> int:
        """What a lattice takes of the budget. However small, its observables need room."""
        return max(size**self.dim, 1024)

    def in_pca_window(self, control: float) -> bool:
        window = self.pca.window
        return window is None or window.low <= control <= window.high

    @property
    def subject(self) -> str:
        """Whose clusters the observables are about, as the clusters service names it."""
        if self.model == "site":
            return "up"
        if self.wrapping.subject != "auto":
            return self.wrapping.subject
        # With weaker bonds the majority stops wrapping as T rises, and the minority never starts.
        strong = self.bond_probability is None or self.bond_probability > _HALF_FILLED_THRESHOLD
        return "minority" if self.clusters == "geometric" and self.dim == 3 and strong else "all"

    @property
    def axes(self) -> str:
        if self.wrapping.axes != "auto":
            return self.wrapping.axes
        # In 2D one sign or the other wraps some axis almost surely, on both sides of T_c.
        geometric = self.clusters == "geometric" and self.bond_probability in (None, 1)
        return "all" if self.model == "ising" and geometric and self.dim == 2 else "any"

    @property
    def learners_input(self) -> str:
        """`input`, as the services name it. Empty sites form no clusters."""
        return "largest-up" if self.model == "site" and self.input == "largest" else self.input

    def bond_probability_at(self, control: float) -> float | None:
        return -math.expm1(-2 / control) if self.clusters == "fk" else self.bond_probability
