"""The largest cluster of each lattice.

Of clusters of equal size, the largest is the one that holds the lowest site. At zero magnetization
the majority is the sign of site 0. Neither rule changes when all spins are flipped.
"""

import numpy as np
from numpy.typing import NDArray

from spinperc_core.clusters.bonds import Bonds, check_up, minority_is_up
from spinperc_core.clusters.flood import paint_largest
from spinperc_core.clusters.labels import Labels, write_labels
from spinperc_core.errors import InputError
from spinperc_core.jit import kernel
from spinperc_core.lattice import Lattices, Words, word_count
from spinperc_core.threads import parallel_slices

MASKS = ("largest", "largest-minority", "largest-up")
_DOWN, _UP = 1, 2  # the bits of the signs that a mask may have


def check_mask(of: str) -> None:
    if of not in MASKS:
        raise InputError(f"the mask must be one of {', '.join(MASKS)}, not {of!r}")


def largest_mask(lattices: Lattices, of: str = "largest", bonds: Bonds | None = None) -> Lattices:
    """The largest cluster of either sign, of the minority sign, or of the up spins.

    The mask is empty where no site has that sign.
    """
    check_mask(of)
    job = (bonds or Bonds()).prepare(lattices)
    signs = np.full(len(lattices), _DOWN | _UP)
    if of == "largest-minority":
        signs = np.where(minority_is_up(lattices), _UP, _DOWN)
    elif of == "largest-up":
        check_up(lattices.values)
        signs[:] = _UP
    masks = np.zeros((len(lattices), word_count(lattices.sites)), np.uint64)

    def paint(rows: slice) -> None:
        if not len(job.wiring.links):
            paint_largest(*job.arguments(rows), signs[rows], masks[rows])
            return
        labels = np.empty((len(masks[rows]), lattices.sites), np.int32)
        write_labels(*job.arguments(rows), False, labels)
        _paint_commonest(labels, job.words[rows], signs[rows], masks[rows])

    parallel_slices(paint, len(lattices), lattices.sites)
    return Lattices(masks, lattices.geometry)


@kernel
def _paint_commonest(labels: Labels, words: Words, signs: NDArray[np.int64], masks: Words) -> None:
    sites = labels.shape[1]
    for row in range(len(labels)):
        own, up = labels[row], words[row, words.shape[1] - masks.shape[1] :]
        sizes, best = np.zeros(sites + 1, np.int32), 0
        for site in range(sites):
            is_up = np.int64(up[site >> 6] >> np.uint64(site & 63)) & 1
            sizes[own[site]] += (signs[row] >> is_up) & 1
        for label in range(sites + 1):
            if sizes[label] > sizes[best]:
                best = label
        for site in range(sites):
            masks[row, site >> 6] |= np.uint64(own[site] == best) << np.uint64(site & 63)
