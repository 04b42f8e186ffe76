"""Exact results for the Ising model, and tests of samples against them."""

import math
from functools import cache

import numba
import numpy as np

LIMIT = 4.0  # standard errors


def broken_and_up(spins):
    """The number of unequal neighbours and of up spins, in each lattice of a batch."""
    axes = tuple(range(1, spins.ndim))
    broken = sum((spins != np.roll(spins, 1, axis)).sum(axes) for axis in axes)
    return broken, (spins > 0).sum(axes)


@numba.njit(cache=True)
def _gray_walk(neighbours):
    """Visit every state whose last spin is down, one flip at a time."""
    sites, z = neighbours.shape
    states = np.zeros((sites * z // 2 + 1, sites + 1), np.int64)
    states[0, 0] = 1
    state = broken = up = 0
    for step in range(1, 1 << sites - 1):
        site = 0
        while not step >> site & 1:
            site += 1
        state ^= 1 << site
        for other in neighbours[site]:
            broken += 2 * ((state >> site ^ state >> other) & 1) - 1
        up += 2 * (state >> site & 1) - 1
        states[broken, up] += 1
    return states


@cache
def density_of_states(size, dim):
    """The number of states, by broken bonds and up spins."""
    index = np.arange(size**dim).reshape((size,) * dim)
    shifted = [np.roll(index, by, axis).ravel() for axis in range(dim) for by in (1, -1)]
    half = _gray_walk(np.stack(shifted, axis=1))
    return half + half[:, ::-1]


def distribution(size, dim, temperature, field=0.0):
    states = density_of_states(size, dim)
    broken, up = np.indices(states.shape)
    energy = np.where(states, 2 * broken - 2 * field * up, np.inf)
    weights = states * np.exp(-(energy - energy.min()) / temperature)
    return weights / weights.sum()


def chi_square(observed, expected):
    """Pearson's χ², as standard normal deviations (Wilson–Hilferty). Rare cells are pooled."""
    order = np.argsort(expected, axis=None)
    observed, expected = observed.ravel()[order], expected.ravel()[order]
    if observed[expected == 0].any():
        return math.inf
    cells = np.unique(np.cumsum(expected) // 20, return_index=True)[1]
    cells = np.append(0, cells[2:])
    observed, expected = np.add.reduceat(observed, cells), np.add.reduceat(expected, cells)
    freedom = len(cells) - 1
    reduced = ((observed - expected) ** 2 / expected).sum() / freedom
    return (reduced ** (1 / 3) - 1 + 2 / (9 * freedom)) / math.sqrt(2 / (9 * freedom))


def deviation(spins, temperature, field=0.0):
    """How far samples lie from the exact joint distribution of (E, M), in standard errors.

    It is the worst of χ² and of the means of E, M and |M|, which see a small shift sooner.
    """
    exact = distribution(spins.shape[1], spins.ndim - 1, temperature, field)
    observed = np.zeros(exact.shape)
    np.add.at(observed, broken_and_up(spins), 1)
    broken, up = np.indices(exact.shape)
    worst = chi_square(observed, exact * len(spins))
    for values in (broken, up, abs(2 * up - spins[0].size)):
        centred = values - (values * exact).sum()
        error = math.sqrt((centred**2 * exact).sum() * len(spins))
        worst = max(worst, abs((centred * observed).sum()) / error)
    return worst


def square_lattice_energy(size, temperature):
    """⟨e⟩ on a periodic L × L lattice, from Kaufman's partition function."""

    def log_partition(k):
        angles = np.pi * np.arange(2 * size) / size
        gamma = np.arccosh(np.cosh(2 * k) / np.tanh(2 * k) - np.cos(angles))
        gamma[0] = 2 * k + np.log(np.tanh(k))
        shift = size * gamma[1::2].mean() / 2
        rising, falling = np.exp(size * gamma / 2 - shift), np.exp(-size * gamma / 2 - shift)
        products = sum(
            np.prod((rising + sign * falling)[first::2]) for sign in (1, -1) for first in (0, 1)
        )
        return size**2 / 2 * np.log(2 * np.sinh(2 * k)) + np.log(products) + size * shift

    k, h = 1 / temperature, 1e-6
    return -(log_partition(k + h) - log_partition(k - h)) / (2 * h * size**2)


def mean_and_error(values, chain):
    """The error comes from the spread between chains, so it holds whatever τ is."""
    means = np.bincount(chain, values) / np.bincount(chain)
    return values.mean(), means.std(ddof=1) / math.sqrt(len(means))


def disagreement(first, second):
    """The largest difference in ⟨e⟩ or ⟨|m|⟩ between two ensembles, in standard errors."""
    worst = 0.0
    for observable in (lambda e: e.energy, lambda e: abs(e.magnetization)):
        (a, da), (b, db) = (mean_and_error(observable(e), e.chain) for e in (first, second))
        worst = max(worst, abs(a - b) / math.hypot(da, db))
    return worst


def strongest_correlation(series):
    """Between any two columns, in standard errors of a correlation coefficient."""
    matrix = np.corrcoef(series.T)
    return abs(matrix[np.triu_indices_from(matrix, 1)]).max() * math.sqrt(len(series))
