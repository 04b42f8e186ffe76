"""The threshold from probabilities whose values at it are known."""

from contextlib import suppress

import numpy as np

from spinperc_core.limits import FEWEST_SIZES
from spinperc_flows.analysis.observables import Table
from spinperc_flows.universality import BALANCE, Anchor
from spinperc_scaling.curves import Floats
from spinperc_scaling.estimate import NoEstimateError
from spinperc_scaling.roots import RootFit, find_root, fit_roots


def fit_anchor(anchor: Anchor, tables: list[Table], sizes: list[int]) -> RootFit | None:
    """The points of all tables are pooled. None if too few sizes have a root."""
    roots = []
    for size in sizes:
        own = [table for table in tables if size in table.get("wrap_any", {})]
        x = np.concatenate([table["wrap_any"][size].x for table in own])
        counts = np.concatenate([table["wrap_any"][size].counts for table in own], dtype=float)
        for name, level in anchor.levels.items():
            chances = np.hstack([_chances(anchor, table, name, size) for table in own])
            with suppress(NoEstimateError):
                roots.append(find_root(size, name, x, chances, counts, level))
    if len({root.size for root in roots}) < FEWEST_SIZES:
        return None
    return fit_roots(roots, anchor.omegas)


def _chances(anchor: Anchor, table: Table, name: str, size: int) -> Floats:
    if name != BALANCE:
        return table[name][size].values
    winding = table["wrap_any"][size].values
    crossed = table["winding_rank"][size].values - winding  # the mean rank is R₁ + 2 R₂
    return crossed / np.maximum(crossed + anchor.q * (1 - winding), 1e-300)
