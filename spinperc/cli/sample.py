"""`spinperc sample`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from spinperc.cli.output import AsJson, print_json, print_table
from spinperc.cli.reading import BoundaryOption, LatticeOption
from spinperc_core.errors import InputError


def sample(
    size: Annotated[int, typer.Option(help="The side L.")],
    temperature: Annotated[float | None, typer.Option(help="For a model with spins.")] = None,
    probability: Annotated[float | None, typer.Option(help="For site percolation.")] = None,
    count: Annotated[int, typer.Option(help="The number of lattices.")] = 2000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same lattices.")] = 1,
    model: Annotated[
        str | None, typer.Option(help="ising, potts, site or a plug-in's name.")
    ] = None,
    q: Annotated[int | None, typer.Option(help="The states of the Potts model.")] = None,
    parameters: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A plug-in's parameter.")
    ] = None,
    dim: Annotated[int | None, typer.Option(help="2 or 3. [default: the lattice's, or 3]")] = None,
    lattice: LatticeOption = None,
    boundary: BoundaryOption = "periodic",
    aspect: Annotated[str | None, typer.Option(help="The sides in units of L, as in 1,2.")] = None,
    field: Annotated[float, typer.Option(help="The external field H.")] = 0.0,
    algorithm: Annotated[
        str, typer.Option(help="auto, wolff, swendsen-wang or metropolis.")
    ] = "auto",
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    name: Annotated[str | None, typer.Option(help="What `spinperc list` calls them.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new .npz or .npy file, in place of the store.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw independent lattices, into the store or a file."""
    from spinperc.api import kept_samples
    from spinperc.api.sampling import describe_source, mean_of
    from spinperc_core.geometry import Geometry

    if name is not None and out is not None:
        raise InputError("give either --name, for the store, or --out, for a file")
    values = {"temperature": temperature, "probability": probability, "field": field, "q": q}
    for key, _, text in (each.partition("=") for each in parameters or ()):
        values[key.strip()] = _number("--set", text)
    ratios = [_number("--aspect", text) for text in aspect.split(",")] if aspect else None
    geometry = Geometry.of(size, dim, lattice, boundary, ratios)
    source = describe_source(geometry, model, values, seed, algorithm, device)
    if out is None:
        kept = kept_samples.to_store(source, count, name)
    else:
        kept = kept_samples.to_file(source, count, out.expanduser())
    means = {f"mean_{each}": mean_of(kept.blocks, each) for each in ("energy", "abs_magnetization")}
    diagnostics = asdict(kept.diagnostics)
    if as_json:
        estimates = {key: mean and mean.to_dict() for key, mean in means.items()}
        print_json({**kept.place, "count": count, **estimates, "diagnostics": diagnostics})
        return
    shown = ((key, _shown(value)) for key, value in (means | diagnostics).items())
    print_table(("quantity", "value"), shown)
    where = kept.place.get("path") or "the store, as {name!r} (id {id})".format(**kept.place)
    print(f"Wrote {count:,} lattices to {where}.")


def _number(option: str, text: str) -> float:
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        raise InputError(f"{option}: {text!r} is not a number") from None


def _shown(value: object) -> object:
    if value is None:
        return "too few samples"
    return f"{value:.3g}" if isinstance(value, float) else value
