"""Learning by confusion on known systems: `python -m validation.confusion`.

Its settings were chosen on the development systems. The others only judge it.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from spinperc.cli.output import print_table
from spinperc_flows.analysis.confusion import ConfusionResult, estimate_confusion
from spinperc_flows.study import Study
from validation.measuring import measure
from validation.systems import ISING_2D, ISING_3D

POINTS = 25
CENTRED, SHIFTED = 0.49, 0.26  # where the threshold lies in the scan; on none of its points
_ALONE = {"pca": {"enabled": False}, "dann": {"enabled": False}, "confusion": {"enabled": True}}
_SIZES_2D, _SIZES_3D = [16, 24, 32, 48, 64], [8, 12, 16, 24]
_FK_2D = {"dim": 2, "clusters": "fk"}


@dataclass(frozen=True)
class Case:
    """The scan has this `width`. With no `transition`, it is placed about `threshold` likewise."""

    name: str
    fields: dict[str, Any]
    sizes: list[int]
    threshold: float
    width: float
    transition: bool = True

    def run(self, position: float, seed: int) -> ConfusionResult:
        start = self.threshold - position * self.width
        scan = {"start": start, "stop": start + self.width, "step": self.width / (POINTS - 1)}
        fields = {"sizes": self.sizes, "scan": scan, "samples": 1000, "seed": seed}
        study = Study(**self.fields | fields | _ALONE)
        return estimate_confusion(study, measure(study).confusion)


DEVELOPMENT = [
    Case("bond 2D", {"model": "bond", "dim": 2}, [16, 32, 64], 0.5, 0.3),
    Case("bond 3D", {"model": "bond"}, _SIZES_3D, 0.24881185, 0.16),
    Case("site triangular", {"model": "site", "lattice": "triangular"}, _SIZES_2D[:4], 0.5, 0.44),
    Case("site bcc", {"model": "site", "lattice": "bcc"}, [6, 10, 16], 0.2459615, 0.25),
    Case("FK 2D", _FK_2D, [12, 16, 24, 32, 48], ISING_2D, 0.9),
    Case("FK bcc", {"lattice": "bcc", "clusters": "fk"}, [6, 8, 12], 1 / 0.1573725, 2.2),
    Case("geometric triangular", {"lattice": "triangular"}, [16, 24, 48], 4 / math.log(3), 1.6),
    Case("diluted 0.8 2D", {"dim": 2, "bond_probability": 0.8}, [12, 24, 48], ISING_2D, 1.1),
    Case("raw spins 2D", {"dim": 2, "input": "spins"}, [12, 24, 48], ISING_2D, 1.2),
    Case("FK 2D, hot", _FK_2D, [12, 16, 24], 4, 2, transition=False),
]
HELD_OUT = [
    Case("Ising 2D", {"dim": 2}, _SIZES_2D, ISING_2D, 1.2),
    Case("FK 3D", {"clusters": "fk"}, _SIZES_3D, ISING_3D, 1.2),
    Case("site 2D", {"model": "site", "dim": 2}, _SIZES_2D, 0.59274605, 0.48),
    Case("site 3D", {"model": "site"}, _SIZES_3D, 0.31160768, 0.24),
    Case("Potts q=3", _FK_2D | {"model": "potts", "q": 3}, _SIZES_2D, 1 / math.log1p(3**0.5), 0.36),
    Case("Ising 2D, hot", {"dim": 2}, [16, 24, 32], 4, 2, transition=False),
    Case("Ising 3D, cold", {}, [8, 12, 16], 3, 1.6, transition=False),
    Case("site 3D, dense", {"model": "site"}, [8, 12, 16], 0.65, 0.4, transition=False),
]


def main(
    development: Annotated[bool, typer.Option(help="The development systems.")] = False,
    seed: int = 1,
) -> None:
    rows, failed = [], False
    for case in DEVELOPMENT if development else HELD_OUT:
        centred = case.run(CENTRED, seed)
        if not case.transition:
            failed |= bool(centred.tracks)
            rows.append([case.name, "none", f"{len(centred.tracks)} peaks", "", "", ""])
            continue
        shifted = case.run(SHIFTED, seed)
        row = [case.name, f"{case.threshold:.6g}", _found(centred), _found(shifted)]
        if len(centred.thresholds) == len(shifted.thresholds) == 1:
            first, second = centred.thresholds[0], shifted.thresholds[0]
            pulls = [(each.value - case.threshold) / each.total for each in (first, second)]
            move = (second.value - first.value) / first.total
            failed |= max(map(abs, pulls)) > 3 or abs(move) > 1
            rows.append([*row, "{:+.1f} {:+.1f}".format(*pulls), f"{move:+.1f}"])
        else:
            failed = True
            rows.append([*row, "", ""])
    print_table(["system", "known", "centred", "shifted", "errors off", "errors moved"], rows)
    raise typer.Exit(failed)


def _found(result: ConfusionResult) -> str:
    return ", ".join(map(str, result.thresholds)) or str(result.reason)


if __name__ == "__main__":
    typer.run(main)
