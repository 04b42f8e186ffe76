"""Which sizes and which window a collapse uses, and how far its neighbours disagree with it."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import fdtrc

from spinperc_flows.fss.curves import Curves, Floats
from spinperc_flows.fss.degrees import converged
from spinperc_flows.fss.estimate import NoEstimateError
from spinperc_flows.fss.fit import Fit
from spinperc_flows.fss.model import Model

FEWEST_SIZES = 3
LEAST_P_VALUE = 0.05
NARROWING = 1.5  # the ratio of one window to the next
OMEGA, OTHER_OMEGA = 1.0, 2.0


@dataclass(frozen=True)
class Choice:
    min_size: float
    window: float
    omega: float | None


@dataclass
class Ladder:
    """The fits of one table under each choice, made when first asked for."""

    curves: Curves
    start: Floats
    scale_y: bool
    fits: dict[Choice, Fit | None] = field(default_factory=dict)

    def distance(self, parameters: Floats) -> Floats:
        """|x − x_c| of each point, rescaled to the largest size."""
        ratio = self.curves.size / self.curves.size[-1]
        return np.abs(self.curves.x - parameters[0]) * ratio ** parameters[1]

    def inside(self, choice: Choice) -> np.ndarray:
        return (self.curves.size >= choice.min_size) & (self.distance(self.start) <= choice.window)

    def fit(self, choice: Choice) -> Fit | None:
        """None if too few points are left, or if the fit is unsound or leaves its window."""
        if choice not in self.fits:
            self.fits[choice] = self._fit(choice)
        return self.fits[choice]

    def _fit(self, choice: Choice) -> Fit | None:
        curves = self.curves[self.inside(choice)]
        if len(curves.sizes) < FEWEST_SIZES:
            return None
        reference, terms = self.curves.size[-1], 3 if choice.omega else 0
        model = Model(curves, reference, choice.window, self.scale_y, choice.omega, 2, terms)
        if model.dof < 3:
            return None
        fit = Fit.of(model, self.start)
        stayed = abs(fit.parameters[0] - self.start[0]) < choice.window
        return fit if stayed and fit.is_sound() else None

    def choose(self, min_size: float | None, window: float | None, omega: float | None) -> Choice:
        """The choice with the most points whose χ² has a p-value of 5% or more.

        If there is none, the errors are taken to be too small, and it is the choice with the
        most points whose χ²/dof is within half again of the least.
        """
        widest = self.distance(self.start).max() * (1 + 1e-9)
        windows = [window] if window else [widest / NARROWING**k for k in range(24)]
        sizes = [min_size] if min_size else self.curves.sizes[: 1 - FEWEST_SIZES]
        distinct = {}
        for choice in (Choice(size, width, omega) for size in sizes[::-1] for width in windows):
            distinct[self.inside(choice).tobytes()] = choice
        misfit: dict[Choice, float] = {}
        for choice in sorted(distinct.values(), key=lambda each: -self.inside(each).sum()):
            if fit := self.fit(choice):
                # After others have failed, a fit to a handful of points passes by lack of power.
                tested = fit.model.dof >= 10 or not misfit
                if fit.p_value >= LEAST_P_VALUE and tested and converged(fit.model, fit.parameters):
                    return choice
                misfit[choice] = fit.chi2_per_dof
        if not misfit:
            raise NoEstimateError(
                "too few points lie near a transition to fix a threshold and ν; "
                "add points where the curves change fastest, or lower their errors"
            )
        return next(choice for choice in misfit if misfit[choice] <= 1.5 * min(misfit.values()))

    def neighbours(self, choice: Choice) -> list[Choice]:
        """One size fewer, a narrower window, and another form for the correction.

        Where that leaves too little to fit, the step is taken towards more data instead.
        """
        sizes = self.curves.sizes
        steps = [*sizes[sizes > choice.min_size][:1], *sizes[sizes < choice.min_size][-1:]]
        omega = OTHER_OMEGA if choice.omega else OMEGA
        kinds = [
            [replace(choice, min_size=size) for size in steps],
            [replace(choice, window=choice.window * step) for step in (1 / NARROWING, NARROWING)],
            [Choice(size, choice.window, omega) for size in (choice.min_size, sizes[0])],
        ]
        found = (next(filter(self.fit, kind), None) for kind in kinds)
        return [other for other in found if other]

    def shows_corrections(self, choice: Choice) -> bool:
        """Whether a correction term helps (F-test, 1%) with all sizes, here or further out."""
        widest = self.distance(self.start).max()
        for window in choice.window * NARROWING ** np.arange(5):
            plain, corrected = (
                self.fit(Choice(self.curves.size[0], window, omega)) for omega in (None, OMEGA)
            )
            if plain and corrected and corrected.chi2_per_dof < 2:
                terms = corrected.model.corrections
                gain = (plain.chi2 - corrected.chi2) / terms
                ratio = max(gain, 0) / max(corrected.chi2_per_dof, 1e-300)
                if fdtrc(terms, corrected.model.dof, ratio) < 0.01:
                    return True
            if window >= widest:
                break
        return False

    def systematic(self, choice: Choice, fit: Fit, wary: bool) -> Floats:
        """The largest shift d of each parameter among the neighbours, set against its noise s.

        With no corrections to scaling a shift is mostly the noise of a fit to less data, and
        counts as √(d² − 4s²). With corrections fitted it counts as √(d² − s²). If they are seen,
        or `wary`, but not fitted, all of it counts, and the fit is no better known than the
        neighbour that has them: √(d² + s²).
        """
        unfitted = not choice.omega and (wary or self.shows_corrections(choice))
        shifts = [np.zeros(3)]
        for other in filter(None, map(self.fit, self.neighbours(choice))):
            noise = np.abs(other.spread**2 - fit.spread**2) * fit.excess_scatter**2
            share = bool(other.model.omega) if unfitted else -1 if choice.omega else -4
            shifts.append((other.parameters - fit.parameters) ** 2 + share * noise)
        return np.max(shifts, axis=0) ** 0.5
