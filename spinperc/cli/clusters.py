"""`spinperc clusters`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import typer

from spinperc.cli.output import AsJson
from spinperc.cli.reading import LatticeFiles, reads_lattices
from spinperc.files.reading import Reading
from spinperc_core.errors import InputError


@reads_lattices
def clusters(
    files: LatticeFiles,
    reading: Reading,
    subject: Annotated[
        Literal["all", "minority", "majority", "up"] | None,
        typer.Option(help="Whose clusters count. The default is all, or up in site percolation."),
    ] = None,
    bond_probability: Annotated[
        float | None, typer.Option(help="Bond equal neighbours with this probability.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes those bonds.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Count and measure the clusters of your own periodic lattices."""
    from spinperc.api.clusters import find_clusters
    from spinperc.cli.per_lattice import print_columns, print_summary
    from spinperc.files.lattices import Batch, read_batches

    def results() -> Iterator[tuple[Batch, dict[str, Any]]]:
        first = 0
        for batch in read_batches(files, reading):
            if batch.couplings and bond_probability not in (None, 1):
                raise InputError(
                    f"{batch.path}: it has {', '.join(batch.couplings.values())}, and "
                    "Fortuin–Kasteleyn bonds are those of nearest neighbours with J = 1; drop "
                    "--bond-probability, or to bond equal neighbours all the same, give --ignore "
                    f"{','.join(batch.couplings)}"
                )
            census = find_clusters(
                batch.lattices,
                subject=subject or ("up" if batch.model == "site" else "all"),
                bond_probability=bond_probability,
                seed=seed,
                first=first,
            )
            first += len(batch.lattices)
            shown = {
                "count": census.count,
                "largest": census.largest_size,
                "second": census.second_size,
                "up wraps": census.wraps_up.any(axis=1),
                "down wraps": census.wraps_down.any(axis=1),
            }
            yield batch, vars(census) if as_json else shown

    (print_columns if as_json else print_summary)(results())
