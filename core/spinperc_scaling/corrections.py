"""What is assumed about corrections to scaling before the data are seen.

A correction displaces the curve of size L along u, by a polynomial in u times (L/4)^(−ω). Neither
ω nor the polynomial's amplitude is known, so every pair of a grid is fitted, and each counts by how
well it predicts the data. What the sizes cannot exclude thus stays in the error.
"""

from dataclasses import dataclass

import numpy as np

from spinperc_scaling.curves import Floats

SMALL_LATTICE = 4.0  # the L at which amplitudes are stated, in widths of the transition
# With their prior weights, which were set on the development half of `make validate`.
OMEGAS = {0.5: 0.3, 0.8: 1, 1.3: 2, 2.0: 2}
AMPLITUDES = {0.02: 3, 0.06: 3, 0.2: 2, 0.6: 1, 2.0: 0.3}
BY_DEGREE = np.array([1.0, 0.6, 0.3, 0.15])  # the amplitudes of u⁰ … u³, relative to the first
NEXT_ORDER = 0.5  # the amplitude of L^(−2ω), relative to that of L^(−ω)
LATTICE_TERM = 0.1  # that of L^(−2), which is there whatever ω is
CURVATURE = 0.5  # that of u² L^(−1/ν), as the scaling field is not linear in x


@dataclass(frozen=True)
class Correction:
    """One hypothesis. An `omega` of None says that there is no correction at all."""

    omega: float | None
    amplitude: float = 0.0
    prior: float = 1.0

    def fading(self, size: Floats, largest: float) -> Floats:
        """A column for each power of L: its prior spread, less its value at the largest size."""
        if self.omega is None:
            return np.zeros((len(size), 3))
        exponents = np.array([self.omega, 2 * self.omega, 2.0])
        spreads = np.array([self.amplitude, NEXT_ORDER * self.amplitude, LATTICE_TERM])
        return spreads * _fading(size[:, None], largest, exponents)

    def displacements(self, size: Floats, u: Floats, largest: float, power: float) -> Floats:
        """A column for each term that displaces u. Their coefficients have unit normal priors."""
        shapes = BY_DEGREE * u[:, None] ** np.arange(len(BY_DEGREE))
        terms = self.fading(size, largest)[:, :, None] * shapes[:, None, :]
        curvature = CURVATURE * (self.omega is not None) * u**2 * _fading(size, largest, power)
        return np.column_stack([terms.reshape(len(u), -1), curvature])


def _fading(size: Floats, largest: float, exponent: Floats | float) -> Floats:
    return (size / SMALL_LATTICE) ** -exponent - (largest / SMALL_LATTICE) ** -exponent


NONE = Correction(None)


def typical(omega: float | None) -> Correction:
    return Correction(omega or 1.4, 0.6)


def hypotheses(omega: float | None) -> list[Correction]:
    """All that are averaged over, in an order in which each is a good start for the next."""
    omegas = OMEGAS if omega is None else {omega: 1}
    amplitudes = list(AMPLITUDES.items())
    found = []
    for exponent, weight in omegas.items():
        found += [Correction(exponent, size, weight * share) for size, share in amplitudes]
        amplitudes.reverse()
    return found
