"""The sections of a study that set up its learners, and what they cannot take."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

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
    ranges: Interval | None = Field(
        None, description="Label lattices up to low and from high. Searched for if unset."
    )
    members: int = Field(8, ge=2, le=32, description="Networks in the ensemble.")
    steps: int = Field(200, ge=10, le=100_000, description="Steps of each training.")
    batch_size: int = Field(64, ge=8, le=1024, description="Lattices in a step.")
    reversal: float = Field(0.1, ge=0, le=1000, description="The reversed gradient's weight.")


class Confusion(Section):
    """Learning by confusion: no labels and no ranges."""

    enabled: bool | None = Field(None, description="Whether to run it. If unset, as the DANN.")

    def runs_beside(self, dann: Dann) -> bool:
        return dann.enabled if self.enabled is None else self.enabled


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
    ranges = study.dann.ranges
    if ranges and not (min(controls) <= ranges.low and ranges.high <= max(controls)):
        raise InputError("dann.ranges: low and high must lie within the scan")
