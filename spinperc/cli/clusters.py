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
        typer.Option(help="Whose clusters count. The default is all, or up if the rest is empty."),
    ] = None,
    neighbours: Annotated[
        int | None, typer.Option(help="4 or 8 on the square lattice; 6, 18 or 26 on the cubic.")
    ] = None,
    bond_probability: Annotated[
        float | None, typer.Option(help="Bond equal neighbours with this probability.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes those bonds.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Count and measure the clusters of your own lattices."""
    from spinperc.api.clusters import OpenCensus, find_clusters
    from spinperc.cli.per_lattice import print_columns, print_summary
    from spinperc.files.lattices import Batch, read_batches

    def results() -> Iterator[tuple[Batch, dict[str, Any]]]:
        first = 0
        for batch in read_batches(files, reading):
            couplings = batch.about.couplings
            if couplings and bond_probability not in (None, 1):
                raise InputError(
                    f"{batch.path}: it has {', '.join(couplings.values())}, and "
                    "Fortuin–Kasteleyn bonds are those of nearest neighbours with J = 1; drop "
                    "--bond-probability, or to bond equal neighbours all the same, give --ignore "
                    f"{','.join(couplings)}"
                )
            census = find_clusters(
                batch.lattices,
                subject=subject or ("up" if batch.about.empty else "all"),
                neighbours=neighbours,
                bond_probability=bond_probability,
                seed=seed,
                first=first,
            )
            first += len(batch.lattices)
            shown: dict[str, Any] = {
                "count": census.count,
                "largest": census.largest_size,
                "second": census.second_size,
            }
            if isinstance(census, OpenCensus):
                shown["spans"] = census.spans.any(axis=1)
            elif batch.about.empty or len(batch.lattices.values) > 2:
                shown["wraps"] = census.wraps.any(axis=1)
            else:
                shown["up wraps"] = census.wraps_up.any(axis=1)
                shown["down wraps"] = census.wraps_down.any(axis=1)
            yield batch, vars(census) if as_json else shown

    (print_columns if as_json else print_summary)(results())
