"""One fit of the scaling form, to one cut of the table under one hypothesis on the corrections.

    y = ℓ^a f(v),    v = (x − x_c) ℓ^(1/ν) / width + corrections,    ℓ = L / L_max

f is a Chebyshev series whose terms are expected to shrink, as those of a smooth function do. Every
parameter is written as its prior mean plus its prior spread times z, with z a unit normal. So the
best fit minimises χ² + z², and a parameter is fixed by giving it no spread. The posterior is taken
as Gaussian about that minimum (Laplace's approximation), which also gives the hypothesis' evidence.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebvander
from scipy.linalg import solve_triangular

from spinperc_scaling.corrections import Correction
from spinperc_scaling.curves import Curves, Floats
from spinperc_scaling.cuts import Cut
from spinperc_scaling.frame import Frame

THRESHOLD, LOG_NU, EXPONENT = range(3)  # the order of the physical parameters
DEGREE = 14
_SMOOTH = 1.5  # f is expected to be analytic this many widths from the real axis
_MARGIN = 1.25  # corrections can carry v beyond the window
_DRAWN = 101  # points of a fitted curve
_DERIVATIVE = chebder(np.eye(DEGREE + 1))


@dataclass(frozen=True)
class Unknowns:
    """Which of the physical parameters are fitted. The others keep the frame's values."""

    threshold: bool = True
    nu: bool = True
    exponent: bool = False


@dataclass(frozen=True, eq=False)
class Fit:
    """`response` is how far each physical parameter moves when a point moves by its error."""

    cut: Cut
    correction: Correction
    z: Floats
    values: Floats
    spreads: Floats
    response: Floats
    residuals: Floats  # in errors
    parameters: float  # the effective number, as priors take some freedom away
    log_evidence: float

    @cached_property
    def chi2(self) -> float:
        return float(self.cut.weight @ self.residuals**2)

    @property
    def dof(self) -> float:
        return self.cut.points - self.parameters


class Form:
    def __init__(self, frame: Frame, unknowns: Unknowns, cut: Cut, correction: Correction) -> None:
        self.frame, self.cut, self.correction = frame, cut, correction
        curves = cut.curves
        self._log_ratio = np.log(curves.size / frame.largest)
        self._distance = (curves.x - frame.centre) / frame.width
        self._reach = _MARGIN * cut.window
        self._means = np.array([frame.centre, -np.log(frame.power), frame.exponent])
        # Wide enough to leave the answer to the data.
        self._spreads = np.array(
            [10 * frame.width * unknowns.threshold, 1.0 * unknowns.nu, 2.0 * unknowns.exponent]
        )
        self._shifts = correction.displacements(
            curves.size, frame.u(curves), frame.largest, frame.power
        )
        # With a y exponent, corrections change the curves' height too.
        self._factors = correction.fading(curves.size, frame.largest) * unknowns.exponent
        decay = self._reach / (_SMOOTH + np.hypot(_SMOOTH, self._reach))
        self._terms = frame.height * decay ** np.arange(DEGREE + 1)
        self._ends = np.cumsum([3, self._shifts.shape[1], self._factors.shape[1], DEGREE + 1])
        self._scale = np.sqrt(cut.weight) / curves.error

    def fit(self, start: Floats | None = None) -> Fit:
        """Gauss–Newton steps, each halved until it lowers χ² + z²."""
        if start is None:  # with f = 0, the first step fits f alone
            start = np.zeros(self._ends[-1])
        z, (misses, jacobian) = start, self._linearised(start)
        identity = np.eye(len(z))
        for _ in range(40):
            stacked = np.block([[jacobian, misses[:, None]], [identity, -z[:, None]]])
            triangle = np.asarray(np.linalg.qr(stacked, mode="r"))[: len(z)]
            root, gain = triangle[:, :-1], triangle[:, -1]
            cost = misses @ misses + z @ z
            if gain @ gain < 1e-3:
                break
            step = solve_triangular(root, gain, check_finite=False)
            for share in 0.5 ** np.arange(12):
                trial = z + share * step
                trial_misses, trial_jacobian = self._linearised(trial)
                if trial_misses @ trial_misses + trial @ trial < cost:
                    z, misses, jacobian = trial, trial_misses, trial_jacobian
                    break
            else:
                break
        inverse = solve_triangular(root, identity, check_finite=False)
        whitened = jacobian @ inverse
        physical = self._spreads[:, None] * inverse[:3]
        return Fit(
            self.cut,
            self.correction,
            z,
            values=self._means + self._spreads * z[:3],
            spreads=np.linalg.norm(physical, axis=1),
            response=physical @ whitened.T * np.sqrt(self.cut.weight),
            residuals=misses / np.sqrt(self.cut.weight),
            parameters=float((whitened**2).sum()),
            log_evidence=float(-cost / 2 - np.log(np.abs(np.diag(root))).sum()),
        )

    @classmethod
    def curves(cls, frame: Frame, unknowns: Unknowns, fit: Fit) -> Curves:
        """The fitted function of each size, from the first of its fitted points to the last."""
        grids = [np.linspace(each.x[0], each.x[-1], _DRAWN) for each in fit.cut.curves.by_size()]
        size, ones = np.repeat(fit.cut.curves.sizes, _DRAWN), np.ones(_DRAWN * len(grids))
        zeros = Curves(size, np.concatenate(grids), 0 * ones, ones)
        cut = replace(fit.cut, curves=zeros, weight=ones)
        misses, _ = cls(frame, unknowns, cut, fit.correction)._linearised(fit.z)
        return replace(zeros, y=-misses)

    @np.errstate(over="ignore", invalid="ignore")  # a wild trial step is simply refused
    def _linearised(self, z: Floats) -> tuple[Floats, Floats]:
        """The weighted distances of the points from the form, and the form's derivatives in z."""
        first, second, third, _ = self._ends
        threshold, log_nu, exponent = self._means + self._spreads * z[:first]
        power = np.exp(-log_nu)
        stretch = np.exp(power * self._log_ratio)
        offset = (threshold - self.frame.centre) / self.frame.width
        u = (self._distance - offset) * stretch
        # Adding the offset back keeps the largest size in place, and so inside f's domain.
        v = u + offset + self._shifts @ z[first:second]
        height = self._scale * np.exp(exponent * self._log_ratio + self._factors @ z[second:third])
        basis = chebvander(v / self._reach, DEGREE) * height[:, None]
        coefficients = self._terms * z[third:]
        fitted = basis @ coefficients
        slope = basis[:, :-1] @ (_DERIVATIVE @ coefficients) / self._reach
        physical = [
            slope * (1 - stretch) / self.frame.width,
            -slope * u * power * self._log_ratio,
            fitted * self._log_ratio,
        ]
        jacobian = np.hstack(
            [
                np.transpose(physical) * self._spreads,
                slope[:, None] * self._shifts,
                fitted[:, None] * self._factors,
                basis * self._terms,
            ]
        )
        return self.cut.curves.y * self._scale - fitted, jacobian
