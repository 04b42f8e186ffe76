"""One fit of the scaling form to one choice of points, and how good it is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from spinperc_flows.fss.curves import Floats
from spinperc_flows.fss.degrees import grown
from spinperc_flows.fss.model import Model
from spinperc_flows.fss.pilot import INVERSE_NU


@dataclass(frozen=True, eq=False)
class Fit:
    """`spread` is the parameters' error from curvature. It only serves to compare fits."""

    model: Model
    parameters: Floats
    spread: Floats
    residuals: Floats

    @classmethod
    def of(cls, model: Model, start: Floats) -> "Fit":
        """`model` has the fewest terms to try."""
        y = model.curves.y[None]
        parameters = start
        for _ in range(2):  # the second time, the terms are chosen at better parameters
            fitted = grown(model, parameters)
            parameters = fitted.minimise(parameters, y)[0]
        model = fitted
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

    def is_sound(self) -> bool:
        """The threshold lies within the data, ν is fixed, and the sizes are really compared.

        A polynomial can thread through sizes that lie side by side in u, so they must alternate.
        """
        model, (threshold, power, _) = self.model, self.parameters
        curves = model.curves
        spanning = sum(curve.x[0] <= threshold <= curve.x[-1] for curve in curves.by_size())
        along_u = curves.size[np.argsort((curves.x - threshold) * curves.size**power)]
        return bool(
            spanning >= 2
            and max(INVERSE_NU[0], 2 * self.spread[1]) < power < INVERSE_NU[1]
            and np.count_nonzero(np.diff(along_u)) > model.degree + model.free + model.corrections
        )

    def refit(self, replicas: Floats) -> Floats:
        """The parameters for each resampled y, in batches that bound the memory."""
        batches = np.array_split(replicas, min(len(replicas), 1 + replicas.size // 50_000))
        return np.concatenate([self.model.minimise(self.parameters, y) for y in batches])
