"""What imported lattices are when no model of ours made them. They cannot be sampled."""

from collections.abc import Mapping
from typing import Any, ClassVar

from spinperc_core.geometry import Geometry
from spinperc_core.limits import MAX_STATES
from spinperc_core.models.base import TEMPERATURE, Conjugate, Model, Parameter
from spinperc_core.models.built_in import FIELD, BuiltIn

CONTROL = "control"  # the parameter that stands for whatever the user varied
# It goes into figures, CSV headers and file names, where other characters would act.
CONTROL_NAME = r"[^\W\d_][\w ]{0,39}"


class Imported(BuiltIn):
    """Its energy is not known. The one given here serves `measure`, and is never reported."""

    control, may_be_first_order = CONTROL, False
    states: tuple[int, ...] = (-1, 1)

    @classmethod
    def domains(cls) -> dict[str, Parameter]:
        temperature = Parameter("T", 1.0, TEMPERATURE.low, TEMPERATURE.high)
        return {CONTROL: Parameter("x", 0.0), "temperature": temperature, **cls.parameters}

    @classmethod
    def conjugate(cls, parameter: str, values: Mapping[str, Any]) -> Conjugate | None:
        return None

    def bond_energy(self, a: int, b: int) -> float:
        return -(a == b)


class States(Imported):
    """Spins or labels. Equal neighbours of any state form clusters."""

    name = "states"
    parameters: ClassVar = {"field": FIELD, "q": Parameter("q", 2, 2, MAX_STATES, whole=True)}
    field: float
    q: int

    def __init__(self, *in_order: float, **named: Any) -> None:
        super().__init__(*in_order, **named)
        if self.q > 2:
            self.states = tuple(range(self.q))

    @property
    def title(self) -> str:
        return f"{self.q}-state lattices" if self.q > 2 else "spins"

    def is_symmetric(self, geometry: Geometry) -> bool:
        return not self.field


class Occupied(Imported):
    """Occupied sites among empty ones, which form no clusters."""

    name, title, thermal = "occupied", "occupied sites", False


class Grey(Occupied):
    """The sites of grey images that lie on one side of a threshold, which is the control."""

    name, title = "grey", "grey images"


IMPORTED: dict[str, type[Model]] = {model.name: model for model in (States, Occupied, Grey)}
