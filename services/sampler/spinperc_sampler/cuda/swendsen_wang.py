"""Swendsen–Wang updates, with a lock-free union-find. Each kernel is one stage.

The replicas from `first` on are updated together. Site i of the r-th is node r · sites + i.

A root is only ever hooked under a smaller node, and by compare-and-swap. Any other store puts an
ancestor in place of a parent. So a stale read gives a node of the same cluster, no cycle can form,
and the final root is the cluster's smallest node, whichever thread came first.
"""

import math

import numpy as np

from spinperc_core import rng
from spinperc_sampler.cuda.generators import open_generator, save_generator
from spinperc_sampler.cuda.runtime import (
    DeviceArray,
    atomic_add,
    atomic_xor,
    compare_and_swap,
    device,
    kernel,
    shared,
    thread,
    threads,
)
from spinperc_sampler.cuda.sweep import split

_advance = shared(rng.advance)


@device
def _root(parent: DeviceArray, node: int) -> np.int32:
    here = np.int32(node)
    above = parent[here]
    while above != here:
        further = parent[above]
        if further != above:
            parent[here] = further
        here, above = above, further
    return here


@device
def _unite(parent: DeviceArray, one: int, other: int) -> None:
    a, b = _root(parent, one), _root(parent, other)
    while a != b:
        high, b = max(a, b), min(a, b)
        a = compare_and_swap(parent, high, high, b)
        if a == high:
            return
        a = _root(parent, a)


@kernel
def separate(parent: DeviceArray, margin: DeviceArray, state: DeviceArray, pull: float) -> None:
    """Make every node a cluster, and draw the most sites with which it would oppose the field.

    With `pull` = 2|H|/T and a logistic X, n ≤ X / pull has probability 1/(1 + exp(pull · n)).
    """
    generator = open_generator(state)
    for node in range(thread(), len(parent), threads()):
        parent[node] = node
        generator, bits = _advance(generator)
        if pull:
            u = (np.float64(bits >> np.uint64(12)) + 0.5) * 2.0**-52
            margin[node] = np.int32(min(max(math.log(u / (1 - u)) / pull, 0.0), 2.0**30))
        else:
            margin[node] = -np.int32(bits >> np.uint64(63))
    save_generator(state, generator)


@kernel
def join(
    spins: DeviceArray,
    size: int,
    first: int,
    parent: DeviceArray,
    state: DeviceArray,
    threshold: np.uint64,
) -> None:
    """Bond equal neighbours, with probability threshold / 2⁶⁴."""
    generator = open_generator(state)
    for node in range(thread(), len(parent), threads()):
        replica, site = split(node, len(spins))
        bit, rest, stride = np.uint64(1) << np.uint64(first + replica), site, 1
        while stride < len(spins):
            rest, x = split(rest, size)
            step = stride if x < size - 1 else stride * (1 - size)
            generator, bits = _advance(generator)
            if bits < threshold and not (spins[site] ^ spins[site + step]) & bit:
                _unite(parent, node, node + step)
            stride *= size
    save_generator(state, generator)


@kernel
def weigh(parent: DeviceArray, margin: DeviceArray) -> None:
    """Take each cluster's sites off its root's margin. It is not needed without a field."""
    for node in range(thread(), len(parent), threads()):
        atomic_add(margin, _root(parent, node), np.int32(-1))


@kernel
def paint(
    spins: DeviceArray, first: int, parent: DeviceArray, margin: DeviceArray, field_is_up: bool
) -> None:
    for node in range(thread(), len(parent), threads()):
        replica, site = split(node, len(spins))
        bit = np.uint64(1) << np.uint64(first + replica)
        up = (margin[_root(parent, node)] < 0) == field_is_up
        if up != bool(spins[site] & bit):  # other threads change only other bits
            atomic_xor(spins, site, bit)
