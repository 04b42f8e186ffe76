"""The contract that every model meets: on small lattices its samples match exact enumeration.

For a model of your own, call `check_model("its-name", temperature=1.5, ...)` from a test.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri, softmax

from spinperc.api.sampling import sample
from spinperc_core.geometry import BOUNDARIES, Geometry
from spinperc_core.models import find_model
from spinperc_core.models.base import Model
from spinperc_core.models.built_in import Percolation
from spinperc_core.unit_cells import LATTICES

MOST_STATES = 600_000  # that are enumerated
LIMIT = 4.5  # standard errors; a model is compared dozens of times
_FEWEST_EXPECTED = 20  # in a cell of the histogram

Floats = NDArray[np.float64]


def small_geometries(states: int) -> Iterator[Geometry]:
    """Of each lattice and boundary, the largest box that can be enumerated, if there is one."""
    for (lattice, cell), boundary in product(LATTICES.items(), BOUNDARIES):
        boxes = (
            Geometry(sides, lattice, boundary) for sides in product((2, 3, 4), repeat=cell.dim)
        )
        if fitting := [box for box in boxes if states**box.sites <= MOST_STATES]:
            yield max(fitting, key=lambda box: box.sites)


def energies(model: Model, geometry: Geometry, states: NDArray[np.uint8]) -> Floats:
    """Of lattices given as the numbers of their states, with a row for each site."""
    if isinstance(model, Percolation):
        return np.zeros(states.shape[1])
    total = sum(model.site_energies[site] for site in states)
    bonds = sum(model.pair_energies[states[a], states[b]] for a, b in geometry.edges().T)
    return np.asarray(total + bonds)


def deviation(model: Model, geometry: Geometry, states: NDArray[np.uint8]) -> float:
    """How far lattices lie from the model's distribution, in standard errors.

    It is the worse of two tests: the histogram of the energy, the number of sites in the first
    state and the state of site 0; and the mean energy, which sees a small shift sooner.
    """
    q, sites = len(model.states), geometry.sites
    every = np.indices((q,) * sites, np.uint8).reshape(sites, -1)
    energy, in_first = energies(model, geometry, every), (every == 0).sum(axis=0)
    if isinstance(model, Percolation):
        chances = (1 - model.occupation) ** in_first * model.occupation ** (sites - in_first)
    else:
        chances = softmax(-energy / model.temperature)
    drawn = np.ravel_multi_index(tuple(states.reshape(len(states), sites).T), (q,) * sites)
    _, level = np.unique(energy.round(9), return_inverse=True)
    cell = (level * (sites + 1) + in_first) * q + every[0]
    expected = np.bincount(cell, chances) * len(states)
    worst = _chi_square(np.bincount(cell[drawn], minlength=len(expected)), expected)
    centred = energy - chances @ energy
    if (variance := chances @ centred**2) > 1e-12:
        worst = max(worst, abs(centred[drawn].mean()) / math.sqrt(variance / len(states)))
    return worst


def _chi_square(observed: NDArray, expected: NDArray) -> float:
    """Pearson's test as a normal deviate, with rare cells pooled."""
    if observed[expected == 0].any():
        return math.inf
    order = np.argsort(expected)
    filled = np.cumsum(expected[order]) // _FEWEST_EXPECTED
    starts = np.append(0, np.unique(filled, return_index=True)[1][2:])
    if len(starts) < 2:
        return 0.0
    seen, due = (np.add.reduceat(counts[order], starts) for counts in (observed, expected))
    return float(-ndtri(chdtrc(len(starts) - 1, ((seen - due) ** 2 / due).sum())))


def check_model(name: str, count: int = 8192, algorithm: str = "auto", **parameters: float) -> None:
    """Raises AssertionError unless samples at these parameters match on every small lattice."""
    model = find_model(name)(**parameters)
    for geometry in small_geometries(len(model.states)):
        box = {"lattice": geometry.lattice, "boundary": geometry.boundary}
        choices: dict = {"model": name, "algorithm": algorithm, **box, **parameters}
        drawn = sample(geometry.sides, count=count, **choices)
        states = drawn.lattices.states()
        if (off := deviation(model, geometry, states)) > LIMIT:
            raise AssertionError(
                f"{name} at {model} is {off:.1f} standard errors off on {geometry}"
            )
        exact = energies(model, geometry, states.reshape(count, -1).T) / geometry.sites
        if model.thermal and not np.allclose(drawn.energy, exact):
            raise AssertionError(f"{name} at {model} measures a wrong energy on {geometry}")
