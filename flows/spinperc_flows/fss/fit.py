"""One fit of the scaling form to one choice of points, and how good it is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from spinperc_flows.fss.curves import Floats
from spinperc_flows.fss.model import Model


@dataclass(frozen=True, eq=False)
class Fit:
    """`spread` is the parameters' error from curvature. It only serves to compare fits."""

    model: Model
    parameters: Floats
    spread: Floats
    residuals: Floats

    @classmethod
    def of(cls, model: Model, start: Floats) -> "Fit":
        y = model.curves.y[None]
        parameters = model.minimise(start, y)[0]
        if model.omega:
            model = model.with_best_correction(parameters)
            parameters = model.minimise(parameters, y)[0]
        model = model.with_best_degree(parameters)
        parameters = model.minimise(parameters, y)[0]
        residuals, jacobian = model.linearise(parameters[None], y)
        spread = np.zeros(3)
        spread[: model.free] = np.abs(np.diag(model.covariance(jacobian[0]))) ** 0.5
        return cls(model, parameters, spread, residuals[0])

    @property
    def chi2(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def chi2_per_dof(self) -> float:
        return self.chi2 / self.model.dof

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.model.dof, self.chi2))

    @property
    def excess_scatter(self) -> float:
        """√(χ²/dof), if the points scatter more than their errors allow."""
        return max(1.0, self.chi2_per_dof) ** 0.5

    @property
    def serial_factor(self) -> float:
        """√((1 + ρ)/(1 − ρ)), if neighbouring residuals are correlated, as after reweighting."""
        size, count = self.model.curves.size, len(self.residuals)
        products = (self.residuals[1:] * self.residuals[:-1])[size[1:] == size[:-1]]
        rho = min(products.sum() / max(self.chi2, 1e-300), 0.9)
        return float(np.sqrt((1 + rho) / (1 - rho))) if rho > 2 / np.sqrt(count) else 1.0

    def refit(self, replicas: Floats) -> Floats:
        """The parameters for each resampled y, in batches that bound the memory."""
        batches = np.array_split(replicas, min(len(replicas), 1 + replicas.size // 50_000))
        return np.concatenate([self.model.minimise(self.parameters, y) for y in batches])
