"""`spinperc fss`."""

from pathlib import Path
from typing import Annotated

import typer

from spinperc.cli.output import AsJson, print_json, print_table


def fss(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="Tables of L, x, y and any errors; L may be in the name.",
        ),
    ],
    scale_y: Annotated[
        bool, typer.Option("--scale-y", help="Also fit the exponent a in y ∝ L^a.")
    ] = False,
    correction: Annotated[
        bool, typer.Option(help="Allow for corrections to scaling, or assert that there are none.")
    ] = True,
    min_size: Annotated[float | None, typer.Option(help="Leave out smaller sizes.")] = None,
    window: Annotated[
        float | None, typer.Option(help="Fit this far from the threshold, at the largest size.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Hold the threshold fixed.")] = None,
    nu: Annotated[float | None, typer.Option(help="Hold ν fixed.")] = None,
    omega: Annotated[float | None, typer.Option(help="Hold the correction's ω fixed.")] = None,
    columns: Annotated[
        str, typer.Option(help="Headers or numbers of L, x, y and error, as in L,T,U,dU.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Find the threshold and ν by collapsing your own curves."""
    from spinperc.files.tables import read_tables

    table = read_tables(files, columns.split(",") if columns else ())

    from spinperc_scaling.checks import Advice
    from spinperc_scaling.collapse import Options, collapse_table
    from spinperc_scaling.curves import Curves

    options = Options(scale_y, correction, min_size, window, threshold, nu, omega)
    fit = collapse_table(Curves.of(*table), options, Advice(scale_y="add --scale-y"))
    if as_json:
        return print_json(fit.to_dict())
    if not fit.threshold:
        return print(f"No estimate: {fit.reason}")
    estimates = {"threshold": fit.threshold, "ν": fit.nu, "y exponent": fit.y_exponent}
    print_table(
        ("", "estimate", "statistical error", "systematic error"),
        ((k, e, f"{e.error:.2g}", f"{e.systematic:.2g}") for k, e in estimates.items() if e),
    )
    if fit.window:
        print(
            f"The fit that weighs most has L ≥ {fit.min_size:g} and a window of {fit.window:.3g}."
        )
    for check in fit.checks:
        print(f"{'pass' if check.passed else 'FAIL'}  {check.name}: {check}")
    return None
