"""The largest inputs that are accepted. Anything past them is refused before any work."""

from spinperc_core.errors import InputError

MAX_SIZE = {2: 8192, 3: 512}
MAX_SAMPLES = 10**8
MAX_MESSAGE_BYTES = 80 << 20
MAX_REWEIGHTED = 256  # sampled temperatures in one reweighting
GROUP = 1024  # samples that one set of Markov chains gives; a data set starts at a multiple


def check_geometry(size: int, dim: int) -> None:
    if dim not in MAX_SIZE:
        raise InputError(f"dim must be 2 or 3, not {dim}")
    if not 2 <= size <= MAX_SIZE[dim]:
        raise InputError(f"size must be from 2 to {MAX_SIZE[dim]} in {dim}D, not {size}")


def check_network_size(size: int, dim: int) -> None:
    """A 4-wide convolution and a 2-wide pooling need 5 sites; the dense layer grows as L^dim."""
    largest = {2: 256, 3: 64}[dim]
    if not 5 <= size <= largest:
        raise InputError(f"the network takes sizes from 5 to {largest} in {dim}D, not {size}")
