"""Labels and spanning of random images with open edges, at their percolation thresholds."""

import math
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import numpy as np

import spinperc
from benchmarks.clusters import REPEATS, SITES
from benchmarks.harness import Row, contestant, timed
from spinperc_core.geometry import Geometry
from spinperc_core.unit_cells import known_value

CASES = [
    ((64, 128), 4), ((1000, 2000), 4), ((64, 128), 8), ((1000, 2000), 8),
    ((20, 30, 40), 6), ((100, 100, 200), 6), ((100, 100, 200), 18), ((100, 100, 200), 26),
]  # fmt: skip


def rows(scratch: Path) -> Iterator[Row]:
    path = scratch / "images.npy"
    for shape, neighbours in CASES:
        threshold = Geometry.of(shape).with_neighbours(neighbours).cell.known["site"]
        noise = np.random.default_rng(1).random((SITES // math.prod(shape), *shape))
        np.save(path, noise < known_value(threshold))
        arguments = {"path": str(path), "neighbours": neighbours, "repeats": REPEATS}
        us = contestant(f"{__spec__.name}:measure", **arguments)
        peer = contestant("benchmarks.peers.boxes:measure", peers=True, **arguments)
        case = f"{'×'.join(map(str, shape))}, {neighbours} neighbours"
        for work, (ours, answer) in us.items():
            theirs, name, expected = peer[work]
            costs = (1e9 * seconds / noise.size for seconds in (ours, theirs))
            yield Row(work, case, "ns a site", *costs, name, 2, answer == expected)


def measure(path: str, neighbours: int, repeats: int) -> dict:
    images = np.load(path)
    options = {"subject": "up", "boundary": "open", "neighbours": neighbours}
    labelling, labels = timed(lambda: spinperc.label_clusters(images, **options), repeats)
    spanning, census = timed(lambda: spinperc.find_clusters(images, **options), repeats)
    return {"Labels": [labelling, crc32(labels[0])], "Spanning": [spanning, census.spans.tolist()]}
