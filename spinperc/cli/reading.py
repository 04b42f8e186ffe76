"""The options that `import`, `clusters` and `classify` share, which say how to read a file."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from spinperc.files.reading import Reading
from spinperc_core.limits import MAX_STATES
from spinperc_core.unit_cells import LATTICES

LatticeFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE",
        help="In .npy, .npz, HDF5, .mat, text, PNG, TIFF or raw bytes; or a folder of images.",
    ),
]

_LATTICE = typer.Option(help=f"{', '.join(LATTICES)}. [default: square or cubic]")
LatticeOption = Annotated[str | None, _LATTICE]
BoundaryOption = Annotated[str, typer.Option(help="periodic or open.")]

_KEY = "The array, attribute or column (by header, or number: 1 is first, -1 last) that holds"
_FILE = "A second file, of text or arrays, that holds each lattice's"
_LEVELS = "one of these levels are occupied: 128, or 90,100,110, or 90:110:5."
_OPTIONS = {
    "key": typer.Option(help="The array of lattices in .npz, .mat or HDF5. * stands for any text."),
    "ignore": typer.Option(help="Names or columns that are not what they seem, as in 'H,t' or 1."),
    "dtype": typer.Option(help="The type of raw values, as int32 or '>f4'. [default: uint8]"),
    "packed": typer.Option(help="Rows come from np.packbits, whose default bit order is big."),
    "dim": typer.Option(min=2, max=3, help="2 or 3, where the shape fits both."),
    "size": typer.Option(min=2, max=8192, help="The side L, where the shape does not settle it."),
    "shape": typer.Option(help="The sides of a box, the slowest axis first, as in 20x36."),
    "aspect": typer.Option(help="The proportions of boxes of several sizes, as in 1,2."),
    "samples_last": typer.Option("--samples-last", help="The last axis counts the lattices."),
    "lattice": _LATTICE,
    "boundary": typer.Option(help="periodic or open. [default: the file's, or periodic]"),
    "tiles": typer.Option(help="Cut large images into open tiles of these sides, as 16,32,64."),
    "states": typer.Option(min=2, max=MAX_STATES, help="How many, unless the labels show it."),
    "zero": typer.Option(help="Whether the lower of two values is empty, and forms no clusters."),
    "occupied": typer.Option(help="The value of occupied sites. All others are empty."),
    "above": typer.Option(help=f"In grey images, values above {_LEVELS}"),
    "below": typer.Option(help=f"In grey images, values up to {_LEVELS}"),
    "temperature": typer.Option(help="The temperature of all the lattices."),
    "probability": typer.Option(help="The occupation probability, for site percolation."),
    "control": typer.Option(help="The name of what was varied, if it is neither T nor p."),
    "temperature_key": typer.Option(help=f"{_KEY} T."),
    "probability_key": typer.Option(help=f"{_KEY} p."),
    "control_key": typer.Option(help=f"{_KEY} the control."),
    "temperature_file": typer.Option(help=f"{_FILE} T."),
    "probability_file": typer.Option(help=f"{_FILE} p."),
    "control_file": typer.Option(help=f"{_FILE} control."),
    "pattern": typer.Option(help="Take {T}, {beta}, {p} or {L} from names, as in 'run*_T{T}'."),
    "field": typer.Option(help="The external field H, if it is not 0."),
    "hamiltonian": typer.Option(help="Labels have the Potts energy, with J = 1."),
}


def reads_lattices(command: Callable[..., None]) -> Callable[..., None]:
    """Put an option for each field of Reading in the place of the parameter `reading`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        reading = Reading(**{name: given.pop(name) for name in _OPTIONS})
        command(reading=reading, **given)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters += [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[field.type, _OPTIONS[field.name]],
        )
        for field in fields(Reading)
    ]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options
