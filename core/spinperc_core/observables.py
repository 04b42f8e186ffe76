"""The observables. To add one, add its record, and any column that is not here yet.

A column is a number for each lattice, whose sums over blocks the clusters service returns, sampled
or reweighted. An observable is a formula in the means of columns.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from spinperc_core.clusters.census import Clusters

Floats = NDArray[np.float64]
Means = Mapping[str, Floats]


class Labelled(NamedTuple):
    """The clusters of the study's subject, and all that there are."""

    subject: "Clusters"
    everything: "Clusters"
    sites: int


class Setting(NamedTuple):
    """`in_field` says that m has a direction of its own, so that no |m| is needed."""

    sites: int
    temperature: Floats
    in_field: bool


# By name: the measured series, and the power to which it is raised
SPIN_COLUMNS = {
    "e": ("e", 1), "e2": ("e", 2), "e3": ("e", 3), "e4": ("e", 4),
    "m": ("m", 1), "m_abs": ("order", 1), "m2": ("order", 2), "m4": ("order", 4),
}  # fmt: skip

# With open edges, a cluster that spans an axis counts as wrapping it.
CLUSTER_COLUMNS: dict[str, Callable[[Labelled], Any]] = {
    "s_max": lambda found: found.everything.largest,
    "cluster_count": lambda found: found.everything.count,
    "largest": lambda found: found.subject.largest,
    "second": lambda found: found.subject.second,
    "mean_size": lambda found: found.subject.finite_squares / found.sites,
    "wrap_axis": lambda found: found.subject.wraps.mean(axis=1),
    "wrap_any": lambda found: found.subject.wraps.any(axis=1),
    "wrap_all": lambda found: found.subject.wraps.all(axis=1),
    "winding_rank": lambda found: found.subject.rank,
}


@dataclass(frozen=True)
class Observable:
    """With no `formula` it is the mean of the column of its name. `label` is for its axis."""

    name: str
    title: str
    label: str
    formula: Callable[[Means, Setting], Floats] | None = None
    thermal: bool = False  # only models with a temperature have it
    periodic: bool = False  # only periodic lattices have it
    probability: bool = False


def _per_site(column: str) -> Callable[[Means, Setting], Floats]:
    return lambda mean, at: mean[column] / at.sites


def _susceptibility(mean: Means, at: Setting) -> Floats:
    m = mean["m" if at.in_field else "m_abs"]
    return at.sites * (mean["m2"] - m**2).clip(0) / at.temperature


def _specific_heat(mean: Means, at: Setting) -> Floats:
    return at.sites * (mean["e2"] - mean["e"] ** 2).clip(0) / at.temperature**2


def _binder(mean: Means, at: Setting) -> Floats:
    return 1 - mean["m4"] / (3 * mean["m2"] ** 2)


OBSERVABLES = [
    Observable("energy", "Energy", "e", lambda mean, at: mean["e"], thermal=True),
    Observable(
        "magnetization", "Magnetisation", "⟨|m|⟩", lambda mean, at: mean["m_abs"], thermal=True
    ),
    Observable("susceptibility", "Susceptibility", "χ", _susceptibility, thermal=True),
    Observable("specific_heat", "Specific heat", "c", _specific_heat, thermal=True),
    Observable("binder", "Binder cumulant", "U", _binder, thermal=True),
    Observable(
        "s_max", "Largest of all clusters", "share of the sites", _per_site("s_max"), thermal=True
    ),
    Observable("strength", "Percolation strength", "share of the sites", _per_site("largest")),
    Observable(
        "second_largest", "Second-largest cluster", "sites", lambda mean, at: mean["second"]
    ),
    Observable("mean_size", "Mean cluster size", "Σs²/N, without the largest"),
    Observable("wrap_axis", "Wrapping a given axis", "probability", probability=True),
    Observable("wrap_any", "Wrapping any axis", "probability", probability=True),
    Observable("wrap_all", "Wrapping all axes", "probability", probability=True),
    Observable("winding_rank", "Winding rank", "independent directions", periodic=True),
]
