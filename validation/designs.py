"""Studies as users might set them up: sizes, samples and scans drawn at random."""

from spinperc_core.rng import stream
from spinperc_core.unit_cells import LATTICES
from spinperc_flows.study import Study
from validation.systems import System

SIZES = {
    2: [
        [8, 12, 16], [16, 24, 32], [12, 16, 24, 32], [8, 16, 32], [12, 24, 48], [16, 32, 64],
        [8, 12, 16, 24, 32], [8, 16, 32, 64], [8, 12, 24, 48, 64],
    ],
    3: [
        [4, 6, 8], [6, 8, 12], [8, 12, 16], [6, 10, 16], [4, 8, 16], [6, 12, 24],
        [4, 6, 8, 12, 16], [6, 8, 12, 16, 24], [4, 8, 16, 32],
    ],
}  # fmt: skip
SAMPLES = [500, 1000, 2000, 5000, 20_000, 50_000]
MOST_SITES = 4 * 10**8  # in a study, so that hundreds of them take minutes
STEERED_ONE_IN = 7  # coprime with the number of size lists, so that each gets steered


def design(system: System, number: int, most_sites: int = MOST_SITES) -> Study:
    """The threshold lies off the middle of the scan, and off its points."""
    random = stream("validation", system.name, number)
    dim = system.fields.get("dim") or LATTICES[system.fields["lattice"]].dim
    choices = system.sizes or SIZES[dim]
    sizes, most_sites = choices[number % len(choices)], int(most_sites / system.cost)
    points = int(random.integers(9, 18))
    reach = random.uniform(1.2, 2.5) * system.width * sizes[-2] ** (-1 / system.nu)
    start = system.threshold - reach * random.uniform(0.6, 1.4)
    step = 2 * reach / (points - 1)
    sites = points * sum(size**dim for size in sizes)
    affordable = [count for count in SAMPLES if count * sites <= most_sites] or SAMPLES[:1]
    fields = {
        "name": f"{system.name} {number}",
        "seed": int(random.integers(2**32)),
        "sizes": sizes,
        "samples": int(random.choice(affordable)),
        "scan": {"start": start, "stop": start + 2 * reach, "step": step}
        | system.fields.get("scan", {}),
        "measure_only": True,
    }
    if number % STEERED_ONE_IN == STEERED_ONE_IN - 1:
        # Some of these targets are reached, and the budget ends the others.
        width = system.width * sizes[-1] ** (-1 / system.nu)
        target = width * 10 ** random.uniform(-2, -1)
        fields |= {"samples": SAMPLES[0], "target_error": target, "budget": most_sites}
    return Study(**system.fields | fields)
