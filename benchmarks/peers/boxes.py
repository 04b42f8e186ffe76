"""cc3d, SciPy and OpenCV on binary images with open edges, each from its fastest input type."""

from zlib import crc32

import cc3d
import cv2
import numpy as np
from scipy import ndimage

from benchmarks.harness import timed

_STEPS = {4: 1, 8: 2, 6: 1, 18: 2, 26: 3}


def _spans(labels: np.ndarray) -> list[bool]:
    seen, found = np.zeros(labels.size + 1, np.uint8), []
    for axis in range(labels.ndim):
        seen[labels.take(0, axis)], seen[0] = axis + 1, 0
        found.append(bool((seen[labels.take(-1, axis)] == axis + 1).any()))
    return found


def _in_order(labels: np.ndarray) -> np.ndarray:
    """Numbered by their lowest sites."""
    values, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    first[values == 0] = -1
    return np.argsort(np.argsort(first))[inverse].astype(np.int32)


def measure(path: str, neighbours: int, repeats: int) -> dict:
    cv2.setNumThreads(1)
    images = np.load(path)
    structure = ndimage.generate_binary_structure(images.ndim - 1, _STEPS[neighbours])
    labellers = {
        "cc3d": lambda image: cc3d.connected_components(image, connectivity=neighbours),
        "SciPy": lambda image: ndimage.label(image, structure)[0],
    }
    if images.ndim == 3:
        labellers["OpenCV"] = lambda image: cv2.connectedComponents(
            image.view(np.uint8), connectivity=neighbours
        )[1]
    labelling, spanning = [], []
    for name, label in labellers.items():
        seconds, labels = timed(lambda label=label: [label(image) for image in images], repeats)
        labelling.append((seconds, name, crc32(_in_order(labels[0]))))
        seconds, spans = timed(
            lambda label=label: [_spans(label(each)) for each in images], repeats
        )
        spanning.append((seconds, name, spans))
    return {"Labels": min(labelling), "Spanning": min(spanning)}
