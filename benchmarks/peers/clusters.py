"""cc3d on lattices in a file, from its fastest input type."""

from zlib import crc32

import cc3d
import numpy as np

from benchmarks.harness import timed


def _labels(lattice: np.ndarray) -> np.ndarray:
    return cc3d.connected_components(lattice, connectivity=6, periodic_boundary=True)


def _mask(lattice: np.ndarray) -> np.ndarray:
    labels = _labels(lattice)
    return labels == np.bincount(labels.ravel()).argmax()


def measure(path: str, repeats: int) -> dict:
    lattices = (np.load(path) + 2).astype(np.uint8)  # 0 would be the background
    mask_seconds, masks = timed(lambda: [_mask(lattice) for lattice in lattices], repeats)
    census_seconds, labels = timed(lambda: [_labels(lattice) for lattice in lattices], repeats)
    sizes = [np.bincount(each.ravel()) for each in labels]
    census = [[int(np.count_nonzero(each)), int(each.max())] for each in sizes]
    return {"mask": [mask_seconds, crc32(np.array(masks))], "census": [census_seconds, census]}
