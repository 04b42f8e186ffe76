"""The sections of a study that set up its learners, and what they cannot take."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, TypeAdapter, field_validator

from spinperc_core.errors import InputError
from spinperc_core.limits import check_network_size
from spinperc_flows.section import Interval, Section

if TYPE_CHECKING:
    from spinperc_flows.study import Study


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
    search: Literal["steepest", "paper"] = Field(
        "steepest",
        description="How the labelled ranges are found. steepest: about the input's steepest "
        "change. paper: each network moves one bound at a time, by its own outputs.",
    )
    ranges: Interval | dict[str, Interval] | None = Field(
        None,
        description="Label lattices up to low and from high: one pair, or one for each size. "
        "Searched for if unset.",
    )
    members: int = Field(8, ge=2, le=32, description="Networks in the ensemble.")
    steps: int = Field(200, ge=10, le=100_000, description="Steps of each training.")
    batch_size: int = Field(64, ge=8, le=1024, description="Lattices in a step.")
    reversal: float = Field(0.1, ge=0, le=1000, description="The reversed gradient's weight.")

    @field_validator("ranges", mode="before")
    @classmethod
    def _one_pair_or_by_size(cls, given: Any) -> Any:
        """Settled here, so that a mistake is reported once and not for both forms."""
        if given is None or isinstance(given, Interval):
            return given
        if isinstance(given, dict) and given and all(str(key).isdecimal() for key in given):
            by_size = {str(int(size)): pair for size, pair in given.items()}
            return TypeAdapter(dict[str, Interval]).validate_python(by_size)
        return Interval.model_validate(given)

    def ranges_at(self, size: int) -> Interval | None:
        return self.ranges.get(str(size)) if isinstance(self.ranges, dict) else self.ranges

    @property
    def walks(self) -> bool:
        """Whether each member finds ranges of its own."""
        return self.search == "paper" and not self.ranges


class Confusion(Section):
    """Learning by confusion: no labels and no ranges."""

    enabled: bool | None = Field(
        None, description="Whether to run it. If unset, it runs if PCA or the DANN does."
    )


def check_learners(study: "Study", sizes: list[int], controls: list[float]) -> None:
    learned = [size for size in sizes if study.learns(size)]
    if not learned:
        return
    for size in learned if study.dann.enabled else ():
        try:
            check_network_size(study.system.geometry(size).shape)
        except InputError as error:
            raise InputError(f"sizes: {error}") from None
    if study.pca.enabled and sum(map(study.in_pca_window, controls)) < 3:
        raise InputError("pca.window: it must hold at least 3 values of the scan")
    for size in learned if study.dann.ranges else ():
        ranges = study.dann.ranges_at(size)
        if not ranges:
            raise InputError(f"dann.ranges: there is no pair for L = {size}")
        if not (min(controls) <= ranges.low and ranges.high <= max(controls)):
            raise InputError("dann.ranges: low and high must lie within the scan")
