"""The largest inputs that are accepted. Anything past them is refused before any work."""

import math
from collections.abc import Sequence

from spinperc_core.errors import InputError

MAX_SIZE = {2: 8192, 3: 512}
MAX_SIDE = 1 << 16  # of a box
MAX_GRAPH_SITES = 1 << 22  # in Markov chains that need a table of neighbours
MAX_LINKS = 1 << 22  # words of bonds that follow no axis, in the labeller's table
MAX_STATES = 16
MAX_ENERGY = 1e100  # of a bond or a site, so that sums cannot overflow
MAX_SAMPLES = 10**8
MAX_MESSAGE_BYTES = 80 << 20
MAX_REWEIGHTED = 256  # sampled temperatures in one reweighting
FEWEST_SIZES = 3  # two curves cross somewhere, whether or not they scale
MAX_OFFERED = 1024  # requests in one offer to the sampler's GPU
GROUP = 1024  # samples that one set of Markov chains gives; a data set starts at a multiple


def check_geometry(sides: Sequence[int], sites: int) -> None:
    """A box may be longer than the largest square or cube, but may not have more sites."""
    dim, largest = len(sides), MAX_SIZE[len(sides)]
    if len(set(sides)) == 1 and not 2 <= sides[0] <= largest:
        raise InputError(f"size must be from 2 to {largest} in {dim}D, not {sides[0]}")
    if not 2 <= min(sides) <= max(sides) <= MAX_SIDE or sites > largest**dim:
        raise InputError(
            f"sides must be from 2 to {MAX_SIDE}, with at most {largest**dim:,} sites in {dim}D, "
            f"not {' × '.join(map(str, sides))}"
        )


def check_network_size(shape: Sequence[int]) -> None:
    """A 4-wide convolution and a 2-wide pooling need 5 sites; the dense layer grows as L^dim."""
    dim = len(shape)
    largest = {2: 256, 3: 64}[dim]
    if min(shape) < 5 or math.prod(shape) > largest**dim:
        size = shape[0] if len(set(shape)) == 1 else " × ".join(map(str, shape))
        raise InputError(f"the network takes sizes from 5 to {largest} in {dim}D, not {size}")
