"""The options that `import`, `clusters` and `classify` share, which say how to read a file."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from spinperc.files.reading import Reading
from spinperc_core.unit_cells import LATTICES

LatticeFiles = Annotated[
    list[Path], typer.Argument(metavar="FILE", help="Lattices in .npy, .npz, HDF5 or text.")
]

LatticeOption = Annotated[
    str | None, typer.Option(help=f"{', '.join(LATTICES)}. [default: square or cubic]")
]
BoundaryOption = Annotated[str, typer.Option(help="periodic or open.")]

_KEY = "The array, attribute or column (by header, or number: 1 is first, -1 last) that holds"
_OPTIONS = {
    "dim": typer.Option(min=2, max=3, help="2 or 3, where the shape fits both."),
    "size": typer.Option(min=2, max=8192, help="The side L, where the shape does not settle it."),
    "packed": typer.Option(help="Rows come from np.packbits, whose default bit order is big."),
    "key": typer.Option(help="The array of lattices in .npz or HDF5. * stands for any text."),
    "temperature": typer.Option(help="The temperature of all the lattices."),
    "probability": typer.Option(help="The occupation probability, for site percolation."),
    "temperature_key": typer.Option(help=f"{_KEY} T."),
    "probability_key": typer.Option(help=f"{_KEY} p."),
    "pattern": typer.Option(help="Take {T}, {beta}, {p} or {L} from names, as in 'run*_T{T}'."),
    "field": typer.Option(help="The external field H, if it is not 0."),
    "ignore": typer.Option(help="Names in the file that are not what they seem, as in 'H,t'."),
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
            default=None,
            annotation=Annotated[field.type, _OPTIONS[field.name]],
        )
        for field in fields(Reading)
    ]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options
