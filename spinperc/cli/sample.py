"""`spinperc sample`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from spinperc.cli.output import AsJson, print_json, print_table
from spinperc_core.errors import InputError


def sample(
    size: Annotated[int, typer.Option(help="The side L.")],
    temperature: Annotated[float | None, typer.Option(help="For the Ising model.")] = None,
    probability: Annotated[float | None, typer.Option(help="For site percolation.")] = None,
    count: Annotated[int, typer.Option(help="The number of lattices.")] = 2000,
    seed: Annotated[int, typer.Option(help="The same seed gives the same lattices.")] = 1,
    dim: Annotated[int, typer.Option(help="2 or 3.")] = 3,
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

    if name is not None and out is not None:
        raise InputError("give either --name, for the store, or --out, for a file")
    source = describe_source(size, temperature, probability, field, dim, seed, algorithm, device)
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


def _shown(value: object) -> object:
    if value is None:
        return "too few samples"
    return f"{value:.3g}" if isinstance(value, float) else value
