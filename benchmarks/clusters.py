"""The largest cluster's mask and the census, from spins in memory, against cc3d.

`python -m benchmarks.clusters 12 28` runs only those sizes.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from zlib import crc32

import numpy as np

import spinperc
from benchmarks.harness import SIZES, T_C, TEMPERATURES, Row, contestant, timed

SITES = 4_000_000  # in a batch
REPEATS = 6  # the first two calls of either side also pay for fresh pages of memory
WORKS = {
    "mask": ("Largest-cluster mask", "cc3d, periodic, with bincount", 10),
    "census": ("Census with wrapping", "cc3d labels alone", 3),
}


def rows(scratch: Path, sizes: Sequence[int] = SIZES) -> Iterator[Row]:
    for size in sizes:
        for temperature in TEMPERATURES:
            path = scratch / f"spins-{size}-{temperature}.npy"
            count = max(2, SITES // size**3)
            np.save(path, spinperc.sample(size, temperature, count, seed=1).spins)
            case = f"L={size}, {'T_c' if temperature == T_C else f'T={temperature:.2f}'}"
            yield from _compare(path, case)
    if 28 not in sizes:
        return
    path = scratch / f"spins-28-{T_C}.npy"
    old = {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    yield from _compare(path, "L=28, T_c, without AVX", old | _empty_cache(scratch, "nehalem"))
    one, two = (contestant(f"{__spec__.name}:scaling", cores=n, path=str(path)) for n in (1, 2))
    case = "census, L=28, T_c"
    yield Row("Two cores", case, "s", two[0], one[0], "one core", 1.8, one[1] == two[1])
    env = _empty_cache(scratch, "first-clusters")
    first, later = (contestant(f"{__spec__.name}:first_calls", env=env) for _ in range(2))
    case = "first calls of largest_cluster and find_clusters"
    yield Row("Compilation", case, "s", later, first, "empty cache", None, None)


def _empty_cache(scratch: Path, name: str) -> dict:
    return {"NUMBA_CACHE_DIR": str(scratch / name)}


def _compare(path: Path, case: str, env: dict | None = None) -> Iterator[Row]:
    arguments = {"path": str(path), "repeats": REPEATS}
    us = contestant(f"{__spec__.name}:measure", env=env, **arguments)
    peer = contestant("benchmarks.peers.clusters:measure", peers=True, **arguments)
    scale = 1e9 / np.load(path, mmap_mode="r").size
    for name, (work, peer_name, target) in WORKS.items():
        (ours, answer), (theirs, expected) = us[name], peer[name]
        costs = scale * ours, scale * theirs
        yield Row(
            work, case, "ns a site", *costs, peer_name, 2 if env else target, answer == expected
        )


def first_calls() -> float:
    spins = np.ones((1, 4, 4, 4), np.int8)
    functions = spinperc.largest_cluster, spinperc.find_clusters
    return timed(lambda: [function(spins, dim=3) for function in functions])[0]


def measure(path: str, repeats: int) -> dict:
    first_calls()
    spins = np.load(path)
    mask_seconds, largest = timed(lambda: spinperc.largest_cluster(spins, dim=3), repeats)
    census_seconds, found = timed(lambda: spinperc.find_clusters(spins, dim=3), repeats)
    census = np.column_stack([found.count, found.largest_size]).tolist()
    return {"mask": [mask_seconds, crc32(largest.mask)], "census": [census_seconds, census]}


def scaling(path: str) -> tuple[float, int]:
    first_calls()
    spins = np.concatenate([np.load(path)] * 16)
    seconds, found = timed(lambda: spinperc.find_clusters(spins, dim=3), REPEATS)
    return seconds, crc32(found.count)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder), [int(size) for size in sys.argv[1:]] or SIZES):
            print(row)
