"""scikit-learn's PCA, on float32, of lattices in a file. It is installed with the product."""

from pathlib import Path

import numpy as np

from benchmarks.harness import timed


def peak_megabytes() -> float:
    """Of this program alone; `ru_maxrss` would start from that of its parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(path: str, sites: int, solver: str) -> dict:
    from sklearn.decomposition import PCA

    rows = np.unpackbits(np.load(path).view(np.uint8), axis=1, count=sites, bitorder="little")
    rows = rows.astype(np.float32)
    # The randomized solver at its fastest: fewer iterations than these miss the answer.
    pca = PCA(1, svd_solver=solver, copy=False, iterated_power=2, n_oversamples=1, random_state=0)
    seconds, scores = timed(lambda: pca.fit_transform(rows))
    scores = scores[:, 0] * np.sign(pca.components_.sum())
    return {"seconds": seconds, "megabytes": peak_megabytes(), "scores": scores.tolist()}
