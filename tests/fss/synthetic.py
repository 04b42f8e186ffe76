"""Tables with a known threshold and exponents."""

import numpy as np

THRESHOLD, NU = 2.269, 0.9


def sigmoid(u, size):
    return np.tanh(u / 2)


def table(rng, shape=sigmoid, sizes=(8, 16, 32), span=(2.17, 2.37), points=13, error=0.006):
    """Each size has a grid of its own."""
    size = np.repeat(sizes, points).astype(float)
    spacing = (span[1] - span[0]) / points
    x = np.concatenate([np.linspace(*span, points) + spacing * rng.random() / 2 for _ in sizes])
    y = shape((x - THRESHOLD) * size ** (1 / NU), size)
    return size, x, y + error * rng.standard_normal(len(y)), np.full(len(y), error)


def pull(estimate, truth):
    return (estimate.value - truth) / estimate.total
