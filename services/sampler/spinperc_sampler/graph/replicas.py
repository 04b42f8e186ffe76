"""The replicas of any model on any geometry."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from spinperc_core.geometry import Geometry
from spinperc_core.lattice import Words, plane_count
from spinperc_core.models.base import Model
from spinperc_core.rng import seed_state
from spinperc_core.threads import checkpoint
from spinperc_sampler.graph import exchanges, layout, potts_sweep, table_sweep


class GraphReplicas:
    """Where a transition may be of first order, half of them start ordered and half at random.

    A chain that stays in one phase can show a short τ. Chains that stay in different phases cannot.
    """

    count = layout.CHAINS

    def __init__(self, model: Model, geometry: Geometry, source: np.random.Generator) -> None:
        self.graph, self.state = layout.graph_of(geometry), seed_state(source)
        self.exchanges = exchanges.exchanges_of(model)
        places, q = len(self.graph.by_site), len(model.states)
        states = np.full((places, self.count), model.uniform_energies(geometry).argmin(), np.uint8)
        potts = potts_sweep.rule_for(model, geometry)
        if q > 2 or potts is None:
            states[:, 1::2] = source.integers(q, size=(places, self.count // 2), dtype=np.uint8)
        planes = [(states >> digit) & 1 for digit in range(plane_count(q))]
        self.spins = np.packbits(planes, axis=-1, bitorder="little").view("<u4")[..., 0].copy()
        self._queue = np.empty(places + 1, np.uint32)
        kernel = table_sweep.sweep if potts is None else potts_sweep.sweep
        rule = table_sweep.rule_for(model) if potts is None else potts
        self._sweep = partial(kernel, self.spins, self.graph, rule, self.state)
        # About a tenth of a second
        self._sweeps_per_call = max(1, (1 << (18 if potts is None else 23)) // places)
        self._source, self._q = source, q
        self._rotations = exchanges.rotations_of(model) if potts is None else [0]
        # With more states, the slow mode is the energy's, which clusters do little for.
        self.mixed_sweeps = 1 if potts is None else min(64, 3 * (q - 1) ** 2)
        self.has_wolff = bool(self.exchanges.partners.any())

    def sweep(self, sweeps: int) -> None:
        for done in range(0, sweeps, self._sweeps_per_call):
            checkpoint()
            self._sweep(min(self._sweeps_per_call, sweeps - done))

    def swendsen_wang(self) -> None:
        raise NotImplementedError("a source refuses this algorithm for these replicas")

    def wolff(self, clusters: NDArray[np.int64]) -> NDArray[np.int64]:
        pending, sites = clusters.copy(), np.zeros(2, np.int64)
        while np.count_nonzero(pending):
            checkpoint()
            sites += exchanges.wolff(
                self.spins, self.graph, self.exchanges, self.state, self._queue, pending
            )
        return sites

    def record(self, sweeps: int, out: Words) -> None:
        for lattices in out:
            self.sweep(sweeps)
            exchanges.turn_over(self.spins, self.graph, self.exchanges, self.state)
            if len(self._rotations) > 1:
                exchanges.rotate(
                    self.spins, self._source.choice(self._rotations, self.count), self._q
                )
            layout.read(self.spins, self.graph, lattices)
