"""All that the services returned for a study: the input of the analysis."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc_core.blocks import Blocks
from spinperc_core.diagnostics import Diagnostics
from spinperc_flows.study import Study

Curve = dict[float, Blocks]  # by control value, ascending


@dataclass(frozen=True)
class Point:
    """One size and control value. clusters.proto names the observables."""

    size: int
    control: float
    observables: Blocks
    size_distribution: Blocks
    diagnostics: Diagnostics | None  # None for imported data


@dataclass(frozen=True)
class PcaFit:
    """One size. pca.proto names the observables."""

    size: int
    explained_variance_ratio: list[float]
    fitted: list[float]  # the control values that the components were fitted on
    projections: Curve  # at those, and at all other points of the scan


@dataclass(frozen=True)
class DannEvaluation:
    """Networks trained with labels up to `low` and from `high`. dann.proto names the outputs.

    Those two are the means of `member_ranges`. `choice` says what an alternative does differently.
    """

    low: float
    high: float
    outputs: Curve
    choice: str = ""
    member_ranges: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True)
class DannFit:
    """One size. With no ensemble, `reason` says why."""

    size: int
    ensemble: DannEvaluation | None
    alternatives: list[DannEvaluation]
    reason: str = ""
    without_adversary: DannEvaluation | None = None


@dataclass(frozen=True)
class ConfusionFit:
    """One size. dann.proto names the outputs."""

    size: int
    outputs: Curve


@dataclass(frozen=True)
class Snapshot:
    """One lattice to draw, and the learners' mask of it if there is one."""

    control: float
    states: NDArray[np.uint8]
    mask: NDArray[np.bool_] | None


@dataclass(frozen=True)
class Measurements:
    """Sizes need not share a grid or a number of samples, and imported data may have one size."""

    study: Study
    points: list[Point]  # by size, then by control value
    pca: list[PcaFit] = field(default_factory=list)
    dann: list[DannFit] = field(default_factory=list)
    confusion: list[ConfusionFit] = field(default_factory=list)
    reweighted: dict[int, Curve] = field(default_factory=dict)  # by size; not independent points
    at_roots: dict[int, Curve] = field(default_factory=dict)  # by size; only of wrapping
    snapshots: list[Snapshot] = field(default_factory=list)
    steering: str = ""  # why a study with a target_error stopped, as a sentence

    def rebinned(self, joined: int) -> "Measurements":
        """With every `joined` neighbouring blocks as one, wherever there are blocks."""
        return _rebinned(self, joined) if joined > 1 else self


def _rebinned(part: Any, joined: int) -> Any:
    if isinstance(part, Blocks):
        return part.rebinned(joined)
    if isinstance(part, list):
        return [_rebinned(each, joined) for each in part]
    if isinstance(part, dict):
        return {key: _rebinned(each, joined) for key, each in part.items()}
    if is_dataclass(part) and not isinstance(part, type):
        return replace(
            part, **{f.name: _rebinned(getattr(part, f.name), joined) for f in fields(part)}
        )
    return part
