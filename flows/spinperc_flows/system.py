"""The physics that a study's fields describe: its model, lattices and clusters along the scan."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spinperc_core.geometry import Geometry
from spinperc_core.models import find_model
from spinperc_core.models.base import Model, Parameter
from spinperc_core.models.built_in import Percolation
from spinperc_core.models.imported import IMPORTED, Grey, Occupied, States
from spinperc_core.unit_cells import known_value

if TYPE_CHECKING:
    from spinperc_flows.study import Study

BOND_PROBABILITY = "bond_probability"  # the one parameter of the clusters, and not of the model
OWN_FIELDS = ("temperature", "probability", "field", "q", BOND_PROBABILITY)  # of a study


@dataclass(frozen=True)
class System:
    study: "Study"

    @property
    def kind(self) -> type[Model]:
        return IMPORTED.get(self.study.model) or find_model(self.study.model)

    @property
    def domains(self) -> dict[str, Parameter]:
        return self.kind.domains() | {BOND_PROBABILITY: Parameter("p_b", low=0, high=1)}

    @property
    def parameter(self) -> str:
        """The one that is scanned."""
        if (control := self.study.control) and self.kind.thermal:
            return {"T": "temperature", "H": "field"}.get(control.name, self.kind.control)
        return (self.study.scan and self.study.scan.parameter) or self.kind.control

    @property
    def symbol(self) -> str:
        control = self.study.control
        return control.name if control else self.domains[self.parameter].symbol

    @property
    def ordered_at_high(self) -> bool:
        """Whether the ordered or percolating phase lies at high values of the control."""
        control = self.study.control
        return control.ordered_at_high if control else self.parameter != "temperature"

    @property
    def shares_samples(self) -> bool:
        """Whether the points of a size come from the same lattices, and so are correlated."""
        return self.kind is Grey

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that the study fixes. A field of 0 is the default, and says nothing."""
        own = {name: getattr(self.study, name) for name in OWN_FIELDS} | {
            "field": self.study.field or None
        }
        return {
            name: value
            for name, value in (own | self.study.parameters).items()
            if value is not None
        }

    def values_at(self, control: float) -> dict[str, Any]:
        """A phase diagram stands at its first scan."""
        across = self.study.across
        first = {across.parameter: across.values[0]} if across else {}
        # Imported spins may have no temperature. Their χ is then N times the variance of m.
        unit = {"temperature": 1.0} if self.kind is States else {}
        return unit | self.given | first | {self.parameter: control}

    def model_at(self, control: float) -> Model:
        values = self.values_at(control)
        values.pop(BOND_PROBABILITY, None)
        return self.kind(**values)

    @property
    def model(self) -> Model:
        """At one point of the scan, for what is the same at all."""
        return self.model_at(self.study.scan.stop if self.study.scan else 1.0)

    def geometry(self, size: int) -> Geometry:
        study = self.study
        return Geometry.of(size, study.dim, study.lattice, study.boundary, study.aspect)

    def sites(self, size: int) -> int:
        return self.geometry(size).sites

    @property
    def cluster_geometry(self) -> Geometry:
        """At one size, for what is the same at all."""
        study = self.study
        if study.sizes:
            return self.geometry(min(study.sizes)).with_neighbours(study.neighbours)
        smallest = Geometry.of(2, study.dim, study.lattice, study.boundary)
        return smallest.with_neighbours(study.neighbours)

    def bond_probability_at(self, control: float) -> float | None:
        model = self.model_at(control)
        if self.study.clusters == "fk" and model.fk_coupling:
            return -math.expm1(-model.fk_coupling / model.temperature)
        if isinstance(model, Percolation) and model.dilution is not None:
            return model.dilution
        return self.values_at(control).get(BOND_PROBABILITY)

    @property
    def in_field(self) -> bool:
        """Whether something breaks the symmetry between the spins' ordered states."""
        ends = [self.study.scan.start, self.study.scan.stop] if self.study.scan else [1.0]
        geometry = self.cluster_geometry.with_neighbours(None)
        return self.kind.thermal and not all(self.model_at(x).is_symmetric(geometry) for x in ends)

    @property
    def reweights(self) -> bool:
        """Whether one statistic carries the scanned parameter. The bond probability needs two."""
        return self.kind.conjugate(self.parameter, self.model.values) is not None

    @property
    def diluted(self) -> bool:
        """Whether the study bonds equal neighbours with a probability of its own."""
        fixed = self.values_at(1.0).get(BOND_PROBABILITY)
        return self.parameter == BOND_PROBABILITY or fixed not in (None, 1)

    @property
    def geometric(self) -> bool:
        return self.kind.thermal and self.study.clusters == "geometric" and not self.diluted

    @property
    def subject(self) -> str:
        """Whose clusters the observables are about, as the clusters service names it."""
        if not self.kind.thermal:
            return "up"
        if self.study.wrapping.subject != "auto":
            return self.study.wrapping.subject
        return "minority" if self._percolates_when_hot() else "all"

    def _percolates_when_hot(self) -> bool:
        """If it does, the majority always wraps, and the transition is the minority's.

        For diluted clusters, the site–bond threshold is taken as straight in the logarithms.
        """
        known = self.cluster_geometry.cell.known
        if self.study.clusters == "fk" or self.parameter == BOND_PROBABILITY or "site" not in known:
            return False
        site, bond = (known_value(known.get(name, known["site"])) for name in ("site", "bond"))
        probability = self.values_at(1.0).get(BOND_PROBABILITY, 1)
        if not probability:
            return False
        share = 1 / len(self.model.states)
        return math.log(share) / math.log(site) + math.log(probability) / math.log(bond) < 1

    @property
    def axes(self) -> str:
        if self.study.wrapping.axes != "auto":
            return self.study.wrapping.axes
        # In 2D one sign or the other wraps some axis almost surely, on both sides of T_c.
        two_signs = self.geometric and self.study.dim == 2 and len(self.model.states) == 2
        return "all" if two_signs else "any"

    @property
    def learners_input(self) -> str:
        """`input`, as the services name it. Empty sites form no clusters."""
        chosen = self.study.input
        return "largest-up" if chosen == "largest" and not self.kind.thermal else chosen

    @property
    def masks_follow_from_spins(self) -> bool:
        """Whether a served network could make its input from ±1 spins, with one fixed rule."""
        ends = [self.study.scan.start, self.study.scan.stop] if self.study.scan else [0.5, 1.0]
        one_rule = len(set(map(self.bond_probability_at, ends))) == 1
        return one_rule and len(self.model.states) == 2 and not self.cluster_geometry.neighbours

    @property
    def description(self) -> str:
        """A noun phrase, as in "the 3D Ising model on a periodic cubic lattice"."""
        study = self.study
        lattice = self.cluster_geometry.lattice
        place = f" on a periodic {lattice} lattice"
        if study.boundary == "open":
            place = f" on a {lattice} lattice with open edges"
            if self.kind is Grey and lattice in ("square", "cubic"):
                place = ", with open edges"
        if study.imported:
            subject = self._imports_in_words()
        else:
            subject = f"{'the ' if self.kind.thermal else ''}{study.dim}D {self.model.title}"
        fixed = self._fixed_in_words()
        return f"{subject}{place}, at {', '.join(fixed)}" if fixed else f"{subject}{place}"

    def _imports_in_words(self) -> str:
        """No file proves which model made it, so none is named."""
        what = self.model.title
        if self.study.model not in IMPORTED:
            what = States(q=len(self.model.states)).title if self.kind.thermal else Occupied.title
        return f"imported {what} {' and '.join(map(repr, self.study.imported))}"

    def _fixed_in_words(self) -> list[str]:
        domains = self.domains
        return [
            f"{domains[k].symbol} = {v:g}" for k, v in self.given.items() if not domains[k].whole
        ]
