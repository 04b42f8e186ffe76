"""The lattices from the positions of their sites. Nothing here comes from the product's table."""

from functools import cache
from itertools import product

import numpy as np

_RHOMBUS = [[0.5, np.sqrt(3) / 2], [1, 0]]
# The primitive vectors in the order of the array's axes, and the sites of a cell in their units
CRYSTALS = {
    "square": (np.eye(2), [[0, 0]]),
    "triangular": (_RHOMBUS, [[0, 0]]),
    "honeycomb": (_RHOMBUS, [[0, 0], [1 / 3, 1 / 3]]),
    "kagome": (_RHOMBUS, [[0, 0], [0, 0.5], [0.5, 0]]),
    "cubic": (np.eye(3), [[0, 0, 0]]),
    "bcc": (1 - 2 * np.eye(3), [[0, 0, 0]]),
    "fcc": (1 - np.eye(3), [[0, 0, 0]]),
}
_SHELLS = {None: 1, 8: 2, 18: 2, 26: 3}


@cache
def bonds_of(geometry):
    """(site, site, image): the nearest pairs, and the box in which the second one lies."""
    vectors, basis = map(np.array, CRYSTALS[geometry.lattice])
    steps = product(range(len(basis)), range(len(basis)), product((-1, 0, 1), repeat=geometry.dim))
    lengths = {
        (a, b, step): round(np.linalg.norm((basis[b] + step - basis[a]) @ vectors), 6)
        for a, b, step in steps
        if (step, b) > ((0,) * geometry.dim, a)
    }
    reach = sorted(set(lengths.values()))[_SHELLS[geometry.neighbours] - 1]
    cells = np.indices(geometry.sides).reshape(geometry.dim, -1).T
    bonds = []
    for a, b, step in (step for step, length in lengths.items() if length <= reach):
        images, far = np.divmod(cells + step, geometry.sides)
        ends = np.ravel_multi_index(far.T, geometry.sides) * len(basis) + b
        for cell, (end, image) in enumerate(zip(ends.tolist(), images.tolist(), strict=True)):
            if geometry.periodic or not any(image):
                bonds.append((cell * len(basis) + a, end, tuple(image)))
    return bonds
