"""`spinperc import`, `export`, `list` and `delete`."""

from dataclasses import asdict
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import typer

from spinperc.cli.output import AsJson, print_json, print_table
from spinperc.cli.reading import LatticeFiles, reads_lattices
from spinperc.files.reading import Reading
from spinperc_core.errors import InputError

_NAME = "A name or an id, as `spinperc list` shows them."


class Part(StrEnum):
    LATTICES = "lattices"
    MASKS = "masks"
    OBSERVABLES = "observables"
    MODELS = "models"
    REPORT = "report"


@reads_lattices
def import_(
    files: LatticeFiles,
    name: Annotated[str, typer.Option(help="What studies call the data, in `imported`.")],
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Put your own lattices in the store, for a study to use."""
    from spinperc.api.reading import store_batches
    from spinperc.cli.per_lattice import MOST_LISTED, as_read, shape_in_words
    from spinperc.files.lattices import Batch, read_batches
    from spinperc_core.store.catalog import ImportedPoint

    notes: dict[str, str] = {}

    def noted(batch: Batch) -> Batch:
        notes.update(symbol=batch.about.symbol, reading=as_read(batch))
        return batch

    entry = store_batches(name, map(noted, read_batches(files, reading)))
    if as_json:
        print_json({"name": entry.name, "id": entry.id, "points": entry.details["points"]})
        return
    points = [ImportedPoint(**point) for point in entry.details["points"]]
    rows = [[point] for point in points]
    if len(points) > MOST_LISTED:
        rows = [list(row) for _, row in groupby(points, lambda point: point.size)]

    def controls(row: list[ImportedPoint]) -> str:
        if len(row) == 1:
            return f"{row[0].control:.12g}"
        return f"{len(row)} values from {row[0].control:.6g} to {row[-1].control:.6g}"

    print_table(
        ("shape", notes["symbol"], "lattices"),
        ((shape_in_words(r[0].geometry.shape), controls(r), sum(p.count for p in r)) for r in rows),
    )
    print(notes["reading"])
    if lone := sum(point.count == 1 for point in points):
        print(
            f"Points with one lattice ({lone} of {len(points)}) give a study no errors; round "
            f"values of {notes['symbol']} that nearly agree, or add lattices."
        )
    if field := points[0].field:
        print(f"The field is {field:.12g}.")
    if couplings := points[0].couplings:
        print(f"With {couplings}, studies give geometric clusters, and no energy.")
    print(f"Stored the {entry}.")


def export(
    name: Annotated[str, typer.Argument(help=_NAME)],
    out: Annotated[Path, typer.Option(help="The folder to write to. Nothing is overwritten.")],
    what: Annotated[
        list[Part] | None, typer.Option(help="What to write; repeat it for more. All by default.")
    ] = None,
    form: Annotated[
        Literal["npz", "hdf5"], typer.Option("--format", help="For lattices and masks.")
    ] = "npz",
    as_json: AsJson = False,
) -> None:
    """Write lattices, masks, observables, models or a report as ordinary files."""
    from spinperc.files import exporting
    from spinperc_core.store import open_store

    parts = [part.value for part in what or ()]
    paths = list(map(str, exporting.export(open_store(), name, out.expanduser(), parts, form)))
    if as_json:
        print_json({"paths": paths})
    else:
        print(*paths, sep="\n")


def list_(as_json: AsJson = False) -> None:
    """Show the imports, samples and studies in the store."""
    from rich.filesize import decimal

    from spinperc.api.store import list_entries
    from spinperc_core.store import open_store

    listings = list_entries(open_store())
    if as_json:
        print_json(list(map(asdict, listings)))
    elif not listings:
        print("The store holds no imports, samples or studies.")
    else:
        rows = (
            (
                each.kind if each.finished else f"{each.kind} (unfinished)",
                each.name if each.name.isprintable() else repr(each.name),
                each.id,
                " ".join(map(str, each.sizes)),
                f"{each.samples:,}",
                decimal(each.bytes),
            )
            for each in listings
        )
        print_table(("kind", "name", "id", "sizes", "samples", "bytes"), rows)


def delete(
    name: Annotated[str | None, typer.Argument(help=_NAME)] = None,
    unused: Annotated[
        bool, typer.Option("--unused", help="Free what nothing needs, as killed runs leave it.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove an import, sample or study, and free the data that nothing else needs."""
    from rich.filesize import decimal

    from spinperc.api import store
    from spinperc_core.store import open_store

    if (name is not None) == unused:
        raise InputError("give either a name, or --unused")
    freed = store.delete_unused(open_store()) if name is None else store.delete(open_store(), name)
    if as_json:
        print_json(asdict(freed))
        return
    deleted = [f"Deleted the {freed.deleted}."] if freed.deleted else []
    print(*deleted, f"Freed {decimal(freed.bytes)}.", *freed.notes, sep="\n")
