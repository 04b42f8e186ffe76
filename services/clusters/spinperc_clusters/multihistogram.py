"""Multiple-histogram reweighting (Ferrenberg and Swendsen, PRL 63, 1195), with its errors.

Run k samples the weight exp(θ_k x). Its samples, pooled with all others, come from the mixture
D(x) = Σ_k exp(θ_k x + c_k), where c_k makes the shares p_k(x) = exp(θ_k x + c_k) / D(x) add up to
each run's number of samples. At any θ, a mean is then Ā = Σ w A, with w ∝ exp(θ x) / D(x).

To first order, a block of samples moves Ā by Σ w (A − Ā) + G H⁺ R. The second term is what it does
through the c_k: R_k = Σ (p_k − [the sample is of run k]) over the block, H = diag(Σ p) − Σ p pᵀ
and G_k = Σ w (A − Ā) p_k over all samples. Block sums built from these influences have the mean Ā,
and resampling them gives its error.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from spinperc_core.blocks import BLOCKS, Blocks
from spinperc_core.errors import SpinpercError
from spinperc_core.threads import Progress, checkpoint, no_progress

# Functions of x are interpolated linearly between this many nodes for each run. At a spacing of
# about σ/32 that moves a mean by 1e-4 of its observable's standard deviation.
NODES = 256
# A θ is covered if this many effective samples lie on each side of its mean x.
MIN_EFFECTIVE = 50

Floats = NDArray[np.float64]
Batch = tuple[NDArray, NDArray, Sequence[NDArray]]  # x, chain, and a column for each observable


@dataclass(frozen=True)
class Run:
    coupling: float  # θ
    extremes: tuple[float, float]  # of x
    batches: Callable[[], Iterable[Batch]]  # read twice, so that memory does not grow with them

    @property
    def nodes(self) -> Floats:
        return np.linspace(*self.extremes, NODES)

    def histogram(self, observables: int, blocks: int) -> Floats:
        """Shape (node, block, 1 + observable): the number of samples, then their sums."""
        sums = np.zeros((1 + observables, NODES * blocks))
        low, high = self.extremes
        for x, chain, columns in self.batches():
            checkpoint()
            place = (x - low) * ((NODES - 1) / (high - low or 1))
            below = np.clip(place.astype(np.int64), 0, NODES - 2)
            cell = below * blocks + chain % blocks
            for total, values in zip(sums, (1, *columns), strict=True):
                np.add.at(total, cell, values * (below + 1 - place))
                np.add.at(total, cell + blocks, values * (place - below))
        return sums.T.reshape(NODES, blocks, -1)


def reweight(
    runs: Sequence[Run], names: Sequence[str], couplings: Floats, progress: Progress = no_progress
) -> dict[int, Blocks]:
    """The estimates at the couplings that the runs cover, by their index."""
    runs = sorted(runs, key=lambda run: run.coupling)
    pooled = np.empty((len(runs), NODES, 1 + len(names)))
    for k, run in enumerate(runs):
        pooled[k] = run.histogram(len(names), 1)[:, 0]
        progress(k + 1, 2 * len(runs))
    counts, sums = pooled[..., 0], pooled[..., 1:]
    x = np.array([run.nodes for run in runs])
    x -= x.mean()
    theta = np.array([run.coupling for run in runs])
    log_mixture, shares, curvature = _solve(theta, x, counts)

    weights = {}
    for index, coupling in enumerate(couplings):
        checkpoint()
        exponent = np.where(counts > 0, coupling * x - log_mixture, -np.inf)
        w = np.exp(exponent - logsumexp(exponent, b=counts))
        if _covered(w, x, counts):
            weights[index] = w
    if not weights:
        return {}
    w = np.stack(list(weights.values()), axis=1)  # (run, target, node)
    means = (w @ sums).sum(axis=0)

    block_counts = np.zeros(BLOCKS)
    influence = np.zeros((len(weights), BLOCKS, len(names)))
    residuals = np.zeros((len(runs), BLOCKS))
    sensitivity = np.zeros((len(weights), len(names), len(runs)))
    for k, run in enumerate(runs):
        histogram = run.histogram(len(names), BLOCKS)
        own = histogram[..., 0].sum(axis=0)
        block_counts += own
        residuals += shares[k].T @ histogram[..., 0]
        residuals[k] -= own
        near = w[k] @ counts[k] > 1e-14
        weighted = np.tensordot(w[k, near], histogram, 1)
        influence[near] += weighted[..., 1:] - weighted[..., :1] * means[near, None]
        deviations = sums[k].T - means[near, :, None] * counts[k]
        sensitivity[near] += np.tensordot(w[k, near, None] * deviations, shares[k], 1)
        progress(len(runs) + k + 1, 2 * len(runs))
    influence += (sensitivity @ _invert(curvature, counts) @ residuals).transpose(0, 2, 1)

    samples = np.rint(block_counts).astype(np.int64)
    totals = samples[:, None] * means[:, None] + samples.sum() * influence
    return {
        index: Blocks(samples, dict(zip(names, total.T, strict=True)))
        for index, total in zip(weights, totals, strict=True)
    }


def _invert(curvature: Floats, counts: Floats) -> Floats:
    """H⁺. Groups of runs that share no x leave their relative c free, and no estimate needs it."""
    values, vectors = np.linalg.eigh(curvature)
    firm = values > 1e-10 * counts.sum()
    return vectors[:, firm] / values[firm] @ vectors[:, firm].T


def _solve(theta: Floats, x: Floats, counts: Floats) -> tuple[Floats, Floats, Floats]:
    """ln D, p and H, by Newton's method on the convex function Σ ln D − Σ_k N_k c_k."""
    totals = counts.sum(axis=1)
    # Start from d ln Z / dθ = <x>.
    mean = (counts * x).sum(axis=1) / totals
    c = np.log(totals) - np.cumsum([0, *(np.diff(theta) * (mean[1:] + mean[:-1]) / 2)])
    exponents = x[..., None] * theta
    for _ in range(100):
        checkpoint()
        shares = softmax(exponents + c, axis=-1)
        weighted = (shares * counts[..., None]).reshape(-1, len(c))
        expected = weighted.sum(axis=0)
        curvature = np.diag(expected) - weighted.T @ shares.reshape(weighted.shape)
        step = _invert(curvature, counts) @ (totals - expected)
        if step @ (totals - expected) < 1e-2:  # a tenth of an error; R takes up what is left
            return logsumexp(exponents + c, axis=-1), shares, curvature
        step /= max(1, np.abs(step).max() / 20)
        while (counts * np.log(shares @ np.exp(step))).sum() > totals @ step:
            step /= 2
        c += step
    raise SpinpercError("the reweighting equations did not converge; sample more temperatures")


def _covered(w: Floats, x: Floats, counts: Floats) -> bool:
    """Counting the sides apart also refuses a frozen run, whose weights are equal at every θ."""
    mass = w * counts
    offset = x - (mass * x).sum()
    return all(
        mass[side].sum() ** 2 > MIN_EFFECTIVE * (mass * w)[side].sum()
        for side in (offset < -1e-4, offset > 1e-4)
    )
