"""`spinperc fss`."""

from pathlib import Path
from typing import Annotated

import typer

from spinperc.cli.output import AsJson, print_json, print_table


def fss(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE", help="Tables of L, x, y, error; or x, y, error with L in the name."
        ),
    ],
    scale_y: Annotated[
        bool, typer.Option("--scale-y", help="Also fit the exponent a in y ∝ L^a.")
    ] = False,
    correction: Annotated[
        bool, typer.Option("--correction", help="Fit a correction to scaling.")
    ] = False,
    min_size: Annotated[float | None, typer.Option(help="Leave out smaller sizes.")] = None,
    window: Annotated[
        float | None, typer.Option(help="Fit this far from the threshold, at the largest size.")
    ] = None,
    columns: Annotated[
        str, typer.Option(help="Headers or numbers of L, x, y and error, as in L,T,U,dU.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Find the threshold and ν by collapsing your own curves."""
    from spinperc.files.tables import read_tables

    table = read_tables(files, columns.split(",") if columns else ())

    from spinperc_flows.fss.collapse import collapse

    fit = collapse(*table, scale_y=scale_y, correction=correction, min_size=min_size, window=window)
    if as_json:
        print_json(fit.to_dict())
    elif fit.reason:
        print(f"No estimate: {fit.reason}")
    else:
        estimates = {"threshold": fit.threshold, "ν": fit.nu, "y exponent": fit.y_exponent}
        print_table(
            ("", "estimate", "statistical error", "systematic error"),
            ((k, e, f"{e.error:.2g}", f"{e.systematic:.2g}") for k, e in estimates.items() if e),
        )
        print(
            f"χ²/dof = {fit.chi2_per_dof:.2f} with {fit.dof} degrees of freedom, "
            f"for L ≥ {fit.min_size:g} and a window of {fit.window:.3g}"
        )
