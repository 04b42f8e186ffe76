"""The last stage of training: final statistics for batch normalisation, and the logits' scale."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from spinperc_core.lattice import Lattices
from spinperc_dann import convolution
from spinperc_dann.convolution import CORNER_BITS
from spinperc_dann.inference import Extractor, logistic, unpacked
from spinperc_dann.vectors import Floats
from spinperc_dann.weights import FILTERS, Weights, normalised, to_bfloat16


def settled(trained: Weights, batch: Lattices) -> tuple[Weights, Floats]:
    """The weights to predict with, and the label head's logits on the batch.

    Running averages lag behind the weights, so each layer's statistics are measured afresh, on
    one large batch made up as those of training.
    """
    weights = trained | {
        "conv_kernel": convolution.rounded_filters(trained["conv_kernel"]),
        "dense_kernel": to_bfloat16(trained["dense_kernel"]),
    }

    def settle(layer: str, values: NDArray) -> Floats:
        weights[f"{layer}_mean"] = values.mean(axis=0, dtype=float).astype(np.float32)
        weights[f"{layer}_variance"] = values.var(axis=0, dtype=float).astype(np.float32)
        return normalised(weights, layer, values)

    # Every cell counts in the first layer's statistics, so a part of the batch is enough.
    cells = len(convolution.offsets_in(batch.geometry.shape).cells)
    part = batch[:: min(8, cells)]
    weights["conv_mean"], weights["conv_variance"] = _pooled_moments(weights["conv_kernel"], part)
    network = Extractor([weights], batch.geometry.shape)
    hidden = np.concatenate([network.hidden(sites)[0] for sites in unpacked(batch)])
    return weights, settle(
        "label", np.maximum(settle("dense", hidden), 0) @ weights["label_kernel"]
    )


def calibrated(trained: Weights, batch: Lattices) -> Weights:
    """Settled, and with the DANN's logits scaled to the greatest likelihood of the labels."""
    weights, logits = settled(trained, batch)
    quarter, log_odds = len(batch) // 4, np.diff(logits.astype(np.float64))[:, 0]
    scale = np.float32(likeliest_scale(np.r_[-log_odds[:quarter], log_odds[quarter : 2 * quarter]]))
    return weights | {name: scale * weights[name] for name in ("label_gamma", "label_beta")}


def _pooled_moments(filters: Floats, lattices: Lattices) -> Floats:
    offsets = convolution.offsets_in(lattices.geometry.shape)
    (table,), (units,) = convolution.empty_tables(1)
    convolution.tabulate(filters, CORNER_BITS, table, units)
    sums = np.zeros((2, FILTERS))
    for sites in unpacked(lattices):
        pooled = np.empty((len(sites), len(offsets.cells), FILTERS), np.float32)
        mean, variance = convolution.convolve_and_pool(
            sites.reshape(len(sites), -1), *offsets, table, units, pooled
        )
        sums += np.array([mean, variance + mean**2]) * len(sites) / len(lattices)
    return np.array([sums[0], np.maximum(sums[1] - sums[0] ** 2, 0)], np.float32)


def likeliest_scale(margins: NDArray[np.float64]) -> float:
    """The s ≥ 0 that maximises the likelihood of labels whose log-odds are s·margins.

    The n labels count as true with probability (n + 1)/(n + 2), so s is finite with no errors too.
    """
    truth = (len(margins) + 1) / (len(margins) + 2)

    def slope(scale: float) -> float:
        return float(np.sum(margins * (truth - logistic(scale * margins))))

    return brentq(slope, 0, 1e4) if slope(0) > 0 > slope(1e4) else 0.0
