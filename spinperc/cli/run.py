"""`spinperc run`."""

from pathlib import Path
from typing import Annotated

import typer

from spinperc.cli.output import AsJson, print_json, print_table


def run(
    study: Annotated[
        str,
        typer.Argument(
            help="A TOML file, or a preset: quick, paper, threshold, fk, ising2d, site, kertesz, "
            "minority-line or potts3d."
        ),
    ] = "quick",
    out: Annotated[
        Path | None, typer.Option(help="The report's folder. [default: under spinperc-runs/]")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a field; the value is TOML."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate time and disk, and run nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a study from sampling to its report."""
    if dry_run:
        return _forecast(study, overrides or [], as_json)
    from spinperc.api.studies import run as run_study
    from spinperc_flows.results import estimates_table, headline

    results = run_study(study, out, overrides or [])
    if as_json:
        return print_json(results.to_dict() | {"report": str(results.report)})
    print(*headline(results.to_dict()), sep="\n")
    print_table(*estimates_table(results.to_dict()))
    return print(f"Report: {results.report}")


def _forecast(study: str, overrides: list[str], as_json: bool) -> None:
    from dataclasses import asdict

    from spinperc.api.forecast import forecast
    from spinperc_flows.study_file import load_study

    expected = forecast(load_study(study, overrides))
    print_json(asdict(expected)) if as_json else print(expected)
