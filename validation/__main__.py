"""Runs the studies of every known system, and prints how often their errors cover."""

import math
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import starmap
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from spinperc.cli.output import print_table
from spinperc_core.models import PLUGINS
from validation.coverage import REQUIRED, Outcome, run, shares, shortfalls
from validation.designs import design
from validation.systems import DEVELOPMENT, HELD_OUT, SYSTEMS


def main(
    each: Annotated[int, typer.Option(help="Studies of each system. [default: 30, or 9]")] = 0,
    first: Annotated[int, typer.Option(help="The number of the first, which seeds it.")] = 0,
    only: Annotated[
        str, typer.Option(help="Only the systems of this half, or whose name holds this.")
    ] = "",
) -> None:
    chosen = [system for system in SYSTEMS if only in system.name or only == system.half]
    os.environ[PLUGINS] = str(Path(__file__).parents[1] / "examples/blume_capel.py")
    # There are five times as many of the other systems as of either half.
    counts = [each or (30 if system.half in (DEVELOPMENT, HELD_OUT) else 9) for system in chosen]
    numbered = [
        (s, first + n) for s, count in zip(chosen, counts, strict=True) for n in range(count)
    ]
    systems, studies = [system for system, _ in numbered], list(starmap(design, numbered))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        outcomes = list(track(pool.map(run, systems, studies), "Studies", len(studies)))

    failures = []
    for half in dict.fromkeys(system.half for system in chosen):
        own = [outcome for outcome in outcomes if outcome.system.half == half]
        print(f"\n{half}: each cell is for the threshold, and then for ν")
        names = dict.fromkeys(outcome.system.name for outcome in own)
        groups = {name: [each for each in own if each.system.name == name] for name in names}
        rows = [_row(name, group) for name, group in (groups | {"all": own}).items()]
        print_table(["system", "studies", *REQUIRED, "worst"], rows)
        failures += [f"Not met, {half}: {shortfall}" for shortfall in shortfalls(own)]
    for outcome in outcomes:
        for quantity, pull in outcome.pulls.items():
            if abs(pull) > 3:
                print(f"{outcome.study.name}: {quantity} is {pull:+.1f} errors off")
    print("\n".join(failures) or "Every requirement is met.")
    raise typer.Exit(bool(failures))


def _row(name: str, outcomes: list[Outcome]) -> list[str]:
    threshold, nu = shares(outcomes, "threshold"), shares(outcomes, "ν")
    worst = [
        max((abs(pull) for each in outcomes if not math.isnan(pull := each.pulls[key])), default=0)
        for key in ("threshold", "ν")
    ]
    cells = [f"{threshold[row]:.0%} {nu[row]:.0%}" for row in REQUIRED]
    return [name, str(len(outcomes)), *cells, f"{worst[0]:.1f} {worst[1]:.1f}"]


if __name__ == "__main__":
    typer.run(main)
