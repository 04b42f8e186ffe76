"""The Blume–Capel model: E = −Σ s_i s_j + Δ Σ s_i², with spins −1, 0 and 1."""

import spinperc


class BlumeCapel(spinperc.Model):
    name = "blume-capel"
    states = (-1, 0, 1)
    parameters = {"delta": spinperc.Parameter("Δ", default=0.0)}

    def bond_energy(self, a: int, b: int) -> float:
        return -a * b

    def site_energy(self, a: int) -> float:
        return self.delta * a * a
