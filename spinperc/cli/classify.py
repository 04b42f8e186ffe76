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
    import numpy as np

    from spinperc.api import classification
    from spinperc.cli.per_lattice import print_columns, print_summary
    from spinperc.files.lattices import Batch, read_batches

    source, total, unlike = "", 0, 0

    def results() -> Iterator[tuple[Batch, dict[str, Any]]]:
        nonlocal source, total, unlike
        pinned = version  # a model published meanwhile must not take over in mid-file
        for batch in read_batches(files, reading, masks=mask):
            phases = classification.classify(batch.lattices, model, pinned, mask)
            pinned = phases.version
            source = f"version {pinned} of the {phases.study}"
            total += len(phases.probability)
            unlike += int(np.isnan(phases.probability).sum())
            shown = {"probability": phases.probability, "spread": phases.spread}
            yield batch, vars(phases) if as_json else shown

    if as_json:
        print_columns(results())
        return
    print_summary(results())
    print(f"Answered by {source}.")
    if unlike:
        print(
            f"{unlike} of {total} lattices get no phase, and count in no mean: in density and in "
            "the correlation of neighbours they are unlike all that the model was trained on."
        )
