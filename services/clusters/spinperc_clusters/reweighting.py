"""Observables between the temperatures of stored censuses.

Where the bond probability is the same at every temperature, a sample's weight depends on T only
through its energy. Fortuin–Kasteleyn spins and bonds in no field have the joint weight
(e^(2/T) − 1)^bonds. With any other bonds, only the observables of the spins are estimated.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from spinperc_clusters import table
from spinperc_clusters.multihistogram import Batch, Run, reweight
from spinperc_core.blocks import Blocks
from spinperc_core.errors import InputError
from spinperc_core.limits import MAX_REWEIGHTED
from spinperc_core.store import Store
from spinperc_core.store.datasets import Dataset, read_shard
from spinperc_core.threads import Progress

MAX_ESTIMATED = 1024

Points = Sequence[tuple[Dataset, float]]  # censuses and their temperatures


def estimate(
    store: Store, points: Points, subject: str, temperatures: Sequence[float], progress: Progress
) -> dict[float, Blocks]:
    """By temperature, leaving out those that the censuses do not cover."""
    _check(points, temperatures)
    first = points[0][0]
    sites = first.size**first.dim
    probabilities = [census.parameters["bond_probability"] for census, _ in points]
    kasteleyn = set(probabilities) != {None} and all(
        math.isclose(1 if p is None else p, -math.expm1(-2 / t), rel_tol=1e-6)
        for p, (_, t) in zip(probabilities, points, strict=True)
    )
    by_bonds = kasteleyn and not first.parameters["field"]
    with_clusters = by_bonds or (not kasteleyn and len(set(probabilities)) == 1)
    statistic, scale = ("bonds", 1) if by_bonds else ("e", sites)
    # So near T = 0 that the probability rounds to 1, no bonds were counted, and all is frozen.
    points = [(census, t) for census, t in points if statistic in census.notes["ranges"]]

    def coupling(t: float) -> float:
        return 2 / t + math.log(-math.expm1(-2 / t)) if by_bonds else -1 / t

    def observables(rows: table.Columns) -> table.Columns:
        columns = table.thermal_observables(rows)
        if with_clusters:
            columns |= table.cluster_observables(table.census_of(rows, first.dim), subject, sites)
        return columns

    def run(temperature: float) -> Run:
        censuses = [census for census, t in points if t == temperature]

        def batches() -> Iterator[Batch]:
            for rows in (read_shard(store, c, shard) for c in censuses for shard in c.shards):
                yield rows[statistic] * float(scale), rows["chain"], [*observables(rows).values()]

        extremes = [scale * x for census in censuses for x in census.notes["ranges"][statistic]]
        return Run(coupling(temperature), (min(extremes), max(extremes)), batches)

    names = list(observables(read_shard(store, first, first.shards[0])))
    couplings = np.array([coupling(t) for t in temperatures])
    found = reweight([run(t) for t in sorted({t for _, t in points})], names, couplings, progress)
    return {temperatures[index]: blocks for index, blocks in found.items()}


def _check(points: Points, temperatures: Sequence[float]) -> None:
    distinct = len({t for _, t in points})
    if not 1 <= distinct <= MAX_REWEIGHTED or len(temperatures) > MAX_ESTIMATED:
        raise InputError(
            f"reweighting takes 1 to {MAX_REWEIGHTED} sampled temperatures and estimates at up to "
            f"{MAX_ESTIMATED}, not {distinct} and {len(temperatures)}"
        )
    for t in (*temperatures, *(t for _, t in points)):
        if not 1e-9 <= t < math.inf:
            raise InputError(f"temperatures must be positive and finite, not {t}")
    for census, t in points:
        if "ranges" not in census.notes:
            raise InputError(f"{census.key} is not a census; take one with Label")
        if census.parameters.get("model") == "site":
            raise InputError(f"{census.key} is of site percolation, which has no temperature")
        if couplings := census.parameters.get("couplings"):
            raise InputError(f"{census.key} has {couplings}, and so no energy to reweight by")
        if not math.isclose(sampled := census.parameters.get("temperature") or t, t):
            raise InputError(f"{census.key} was sampled at T = {sampled}, not at {t}")
    if len({(c.size, c.dim, c.parameters["field"]) for c, _ in points}) > 1:
        raise InputError("the censuses must all have the same size, dimension and field")
    shards = [(shard.key, t) for census, t in points for shard in census.shards]
    if len(set(shards)) < len(shards):
        raise InputError("two of the censuses hold the same samples; give only the larger")
