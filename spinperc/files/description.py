"""All that a file and the options say about an array of lattices, before its values are read."""

import math
import re
from dataclasses import dataclass, replace

from spinperc.files.arrays import Array
from spinperc.files.beside import Beside
from spinperc.files.controls import (
    Controls,
    control_name,
    doubt_of_t,
    find_controls,
    from_name,
    own_control,
)
from spinperc.files.hamiltonian import (
    find_boundary,
    find_couplings,
    find_field,
    find_lattice,
    said,
)
from spinperc.files.reading import Reading, sides_in
from spinperc.files.shapes import Arrangement, Layout, arrangement
from spinperc.files.text import number
from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.limits import MAX_STATES

LEVEL = "level"  # the control of grey images


@dataclass(frozen=True)
class Description:
    arrangement: Arrangement
    geometry: Geometry
    controls: Controls | None  # None too where the levels of grey are the control
    symbol: str  # the control's, if there is one
    temperature: float | None  # where it is not the control
    field: float
    couplings: dict[str, str]  # those of the file that differ from our Ising model's
    states: int | None
    model_said: str  # as our own exports name it, or "potts"
    empty: bool  # whether down sites are empty, and so form no clusters
    doubt: str  # why the lattices may not be of one ensemble, and so must not be pooled
    edges_unsaid: bool  # a study has to know these two, where the usual may well be wrong
    zero_unsaid: bool

    def model(self, states: int) -> str:
        """Only lattices of T or p can be those of a model that spinperc has."""
        if self.empty:
            if self.symbol == LEVEL:
                return "grey"
            return "site" if self.symbol == "p" else "occupied"
        if self.couplings or self.symbol not in ("T", "") or self.model_said == "states":
            return "states"
        if self.model_said == "potts":
            return "potts"
        return "ising" if states == 2 else "states"


def describe(beside: Beside, reading: Reading) -> Description:
    path, array = beside.path, beside.array
    name = control_name(beside, reading)
    named = from_name(reading.pattern, path, array, name) if reading.pattern else {}
    found = _arrangement(array, beside, reading, int(named.get("L", 0)))
    boundary = find_boundary(beside, "open" if reading.tiles else reading.boundary)
    lattice = find_lattice(beside, reading.lattice)
    geometry = Geometry.of_array(found.shape, lattice, boundary or "periodic")
    if reading.tiles and lattice:
        raise InputError(f"tiles are squares or cubes, and its lattice is {lattice}")

    controls = own_control(name, beside, found.batch, reading, named) if name else None
    beside = replace(beside, ignored=[*beside.ignored, name, reading.control_key or name])
    others = {symbol: value for symbol, value in named.items() if symbol != name}
    usual = find_controls(beside, found.batch, reading, others)
    by_level = len(reading.levels) > 1 or bool(reading.levels and not (controls or usual))
    temperature = None
    if usual and (controls or by_level):
        temperature = _fixed_temperature(usual, name or f"the {LEVEL}")
    elif usual:
        controls = usual
    symbol = controls.symbol if controls else ""
    symbol = LEVEL if by_level else symbol

    model = reading.hamiltonian or said(beside, "model").lower()
    model = "potts" if "potts" in model else model
    masked = bool(reading.levels) or reading.occupied is not None
    empty = masked or symbol == "p" or model in ("site", "occupied", "grey")
    empty = reading.zero == "empty" if reading.zero else empty
    field, doubt = find_field(beside, reading.field)
    doubt = doubt or ("" if symbol else doubt_of_t(beside))
    # By itself, q could as well be a charge or a number of neighbours.
    own_states = _whole_number(beside, "q", range(2, MAX_STATES + 1)) if model else None
    return Description(
        arrangement=found,
        geometry=geometry,
        controls=None if by_level else controls,
        symbol=symbol,
        temperature=temperature,
        field=field,
        couplings={} if empty else find_couplings(beside),
        states=reading.states or own_states,
        model_said=model,
        empty=empty,
        doubt=doubt and f"{path}: {doubt}",
        edges_unsaid=not boundary and (array.photographed or bool(reading.levels)),
        zero_unsaid=symbol not in ("T", "H") and not (empty or reading.zero or model),
    )


def _arrangement(array: Array, beside: Beside, reading: Reading, named_size: int) -> Arrangement:
    size = reading.size or named_size or None
    own_box = said(beside, "shape")
    box = reading.box or (sides_in(own_box) if re.fullmatch(r"[\dx]+", own_box) else None)
    if not box and (proportions := reading.proportions):
        box = _in_proportion(proportions, array.shape, size)
    dim = reading.dim or _whole_number(beside, "dim", range(2, 4))
    layout = Layout(array.runs, array.stream, array.shaped, array.skipped, beside.describes_rows)
    return arrangement(array.shape, dim, size, box, bool(reading.packed), layout)


def _in_proportion(
    proportions: tuple[int, ...], shape: tuple[int, ...], size: int | None
) -> tuple[int, ...]:
    """The box with this shortest side, or else with the array's last side."""
    unit = size / min(proportions) if size else math.prod(shape[-1:]) / proportions[-1]
    box = tuple(round(unit * part) for part in proportions)
    if not all(math.isclose(unit * part, round(unit * part)) for part in proportions):
        raise InputError(f"shape {shape} does not fit --aspect")
    if not size and shape[-len(box) :] != box:
        raise InputError(f"shape {shape} does not end in sides as in --aspect; give --size too")
    return box


def _whole_number(beside: Beside, name: str, allowed: range) -> int | None:
    value = number(said(beside, name))
    return int(value) if value is not None and value in allowed else None


def _fixed_temperature(usual: Controls, control: str) -> float | None:
    if len(set(usual.values.tolist())) > 1:
        raise InputError(
            f"{usual.symbol} varies as well as {control}, and there can be one control; save the "
            f"lattices of each {usual.symbol} apart"
        )
    return float(usual.values[0]) if usual.symbol == "T" else None
