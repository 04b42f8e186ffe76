"""Least squares for y = L^a [f(u) + L^(−ω) g(u)], with u = (x − x_c) L^(1/ν).

f and g are polynomials. Their coefficients are linear, so they are solved for
exactly, and Gauss–Newton steps move only the parameters (x_c, 1/ν, a).
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebvander

from spinperc_flows.fss.curves import Curves, Floats
from spinperc_flows.fss.pilot import INVERSE_NU


@dataclass(frozen=True, eq=False)
class Model:
    """`window` is the largest |x − x_c| at the size `reference`; it scales u to about ±1."""

    curves: Curves
    reference: float
    window: float
    scale_y: bool
    omega: float | None
    degree: int  # of f
    corrections: int  # the terms of g

    @property
    def free(self) -> int:
        return 3 if self.scale_y else 2

    @property
    def dof(self) -> int:
        return len(self.curves) - self.free - self.corrections - self.degree - 1

    def basis(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row of parameters: the weighted terms of g and f, their slopes in u, and u."""
        curves = self.curves
        threshold, power, exponent = parameters.T[..., None]
        ratio = curves.size / self.reference
        u = (curves.x - threshold) * ratio**power / self.window
        terms = chebvander(u, self.degree) * (ratio**exponent / curves.error)[..., None]
        slopes = terms[..., :-1] @ chebder(np.eye(self.degree + 1))
        if self.omega:
            fading = (curves.size[:, None] / curves.size[0]) ** -self.omega
            terms, slopes = (
                np.concatenate([fading * each[..., : self.corrections], each], -1)
                for each in (terms, slopes)
            )
        return terms, slopes, u

    def linearise(self, parameters: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Residuals in units of the error, and their Jacobian with f and g projected out."""
        terms, slopes, u = self.basis(parameters)
        q, r = np.linalg.qr(terms)
        target = (y / self.curves.error)[..., None]
        along = q.mT @ target
        fitted = (q @ along)[..., 0]
        slope = (slopes @ np.linalg.solve(r + 1e-100 * np.eye(r.shape[-1]), along))[..., 0]
        log_ratio = np.log(self.curves.size / self.reference)
        stretch = np.exp(parameters[:, 1:2] * log_ratio) / self.window
        columns = [-slope * stretch, slope * u * log_ratio, fitted * log_ratio]
        jacobian = np.stack(columns[: self.free], -1)
        return target[..., 0] - fitted, jacobian - q @ (q.mT @ jacobian)

    def minimise(self, start: Floats, y: Floats) -> Floats:
        """The best parameters for each row of y. A step that raises χ² is halved."""
        best = np.tile(start, (len(y), 1))
        steps = np.zeros_like(best)
        chi2 = np.full(len(y), np.inf)
        rows = np.arange(len(y))
        for _ in range(25):
            trial = best[rows] + steps[rows]
            trial[:, 1] = np.clip(trial[:, 1], *INVERSE_NU)
            residuals, jacobian = self.linearise(trial, y[rows])
            new = (residuals**2).sum(-1)
            better = new <= chi2[rows]
            step = (self.covariance(jacobian) @ (jacobian.mT @ residuals[..., None]))[..., 0]
            gain = ((jacobian @ step[..., None]) ** 2).sum((1, 2))
            step /= np.maximum(np.abs(step / self._strides).max(-1, keepdims=True), 1)
            steps[rows[~better]] /= 2
            moved = rows[better]
            best[moved], chi2[moved] = trial[better], new[better]
            steps[moved, : self.free] = step[better]
            rows = rows[~better | (gain > 1e-3 * np.maximum(1, new / self.dof))]
            if not len(rows):
                break
        return best

    @property
    def _strides(self) -> Floats:
        return np.array([self.window / 2, 0.3, 0.3])[: self.free]

    def covariance(self, jacobian: Floats) -> Floats:
        scaled = jacobian * self._strides
        curvature = scaled.mT @ scaled
        # The ridge gives a direction that the data leave open a huge error, not a singular matrix.
        ridge = 1e-6 + 1e-13 * curvature.max((-2, -1), keepdims=True)
        inverse = np.linalg.inv(curvature + ridge * np.eye(self.free))
        return inverse * np.outer(self._strides, self._strides)
