"""The last stage of training: final statistics for batch normalisation, and the logits' scale."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from spinperc_core.lattice import Lattices
from spinperc_dann.convolution import Bytes, convolve_and_pool, moments
from spinperc_dann.inference import Predictor, logistic, window_batches
from spinperc_dann.weights import Weights, to_bfloat16


def calibrated(trained: Weights, batch: Lattices) -> Weights:
    """The weights to predict with, from one large batch made up as those of training.

    Running averages lag behind the weights, so each layer's statistics are measured afresh.
    """
    weights = {**trained, "dense_kernel": to_bfloat16(trained["dense_kernel"])}
    network = Predictor([weights], batch.geometry.shape)

    def settle(layer: str, mean: NDArray, variance: NDArray) -> None:
        network.weights[f"{layer}_mean"][0] = mean
        network.weights[f"{layer}_variance"][0] = variance

    # Every cell counts in the first layer's statistics, so a part of the batch is enough.
    part = batch[::8]
    sums = np.sum([len(w) * _raw_moments(network, w) for w in window_batches(part)], axis=0)
    first, second = sums / len(part)
    settle("conv", first, np.maximum(second - first**2, 0))
    hidden = np.concatenate([network.hidden(w) for w in window_batches(batch)], axis=1)
    settle("dense", hidden[0].mean(axis=0, dtype=float), hidden[0].var(axis=0, dtype=float))
    (labels,) = network.labels(hidden)
    settle("label", labels.mean(axis=0, dtype=float), labels.var(axis=0, dtype=float))

    quarter, log_odds = len(batch) // 4, network.log_odds(hidden)[0]
    scale = np.float32(likeliest_scale(np.r_[-log_odds[:quarter], log_odds[quarter : 2 * quarter]]))
    for name in ("label_gamma", "label_beta"):
        network.weights[name] = scale * network.weights[name]
    return weights | {name: array[0] for name, array in network.weights.items()}


def _raw_moments(network: Predictor, windows: Bytes) -> NDArray:
    pooled = network.empty_features(len(windows))
    convolve_and_pool(windows, network.tables[0], *network.offsets, pooled)
    mean, variance = moments(pooled)
    return np.array([mean, variance + mean**2])


def likeliest_scale(margins: NDArray[np.float64]) -> float:
    """The s ≥ 0 that maximises the likelihood of labels whose log-odds are s·margins.

    The n labels count as true with probability (n + 1)/(n + 2), so s is finite with no errors too.
    """
    truth = (len(margins) + 1) / (len(margins) + 2)

    def slope(scale: float) -> float:
        return float(np.sum(margins * (truth - logistic(scale * margins))))

    return brentq(slope, 0, 1e4) if slope(0) > 0 > slope(1e4) else 0.0
