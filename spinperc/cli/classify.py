"""`spinperc classify`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from spinperc.cli.output import AsJson
from spinperc.cli.reading import LatticeFiles, reads_lattices
from spinperc.files.reading import Reading


@reads_lattices
def classify(
    files: LatticeFiles,
    reading: Reading,
    model: Annotated[str, typer.Option(help="The study that trained the networks.")] = "quick",
    version: Annotated[int | None, typer.Option(min=1, help="The latest by default.")] = None,
    mask: Annotated[
        bool, typer.Option("--mask", help="The file holds masks of the largest cluster.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Give the probability that each of your lattices is in the low-temperature phase."""
    from spinperc.api import classification
    from spinperc.cli.per_lattice import print_columns, print_summary
    from spinperc.files.lattices import Batch, read_batches

    def results() -> Iterator[tuple[Batch, dict[str, Any]]]:
        pinned = version  # a model published meanwhile must not take over in mid-file
        for batch in read_batches(files, reading, masks=mask):
            phases = classification.classify(batch.lattices, model, pinned, mask)
            pinned = phases.version
            shown = {"probability": phases.probability, "spread": phases.spread}
            yield batch, vars(phases) if as_json else shown

    (print_columns if as_json else print_summary)(results())
