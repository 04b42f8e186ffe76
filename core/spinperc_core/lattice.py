"""Batches of lattices, as bit planes.

Site i, counted in C order, is bit i % 64 of word i // 64. A set bit is an up spin, an occupied
site or a member of a mask. The bits after the last site are zero. With q states a lattice has
⌈log₂ q⌉ such planes, one after another, for the binary digits of the state's number.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.jit import kernel
from spinperc_core.limits import MAX_STATES
from spinperc_core.simd import load, nonzero_lanes
from spinperc_core.threads import parallel_slices

Words = NDArray[np.uint64]

SPINS = (-1, 1)


def word_count(sites: int) -> int:
    return -(-sites // 64)


def plane_count(states: int) -> int:
    return (states - 1).bit_length()


@dataclass(frozen=True, eq=False)
class Lattices:
    """`words` is C-contiguous, with a row for each lattice. `values` are those of the states.

    Bond percolation has no spins to show its bonds, and carries their probability and seed instead.
    """

    words: Words
    geometry: Geometry
    values: tuple[int, ...] = SPINS
    dilution: tuple[float, str] | None = None

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Lattices":
        return replace(self, words=np.ascontiguousarray(self.words[rows]))

    @property
    def size(self) -> int:
        return self.geometry.size

    @property
    def dim(self) -> int:
        return self.geometry.dim

    @property
    def sites(self) -> int:
        return self.geometry.sites

    @property
    def planes(self) -> list["Lattices"]:
        parts = np.split(self.words, plane_count(len(self.values)), axis=1)
        return [Lattices(np.ascontiguousarray(words), self.geometry) for words in parts]

    def population(self) -> NDArray[np.int64]:
        """The number of set sites in each lattice of two states."""
        return np.bitwise_count(self.words).sum(axis=1, dtype=np.int64)

    def in_state(self, state: int | NDArray[np.integer]) -> "Lattices":
        """The mask of the sites in the state of this number, which may differ by lattice."""
        words = np.full((len(self), word_count(self.sites)), ~np.uint64(0))
        words[:, -1] >>= np.uint64(-self.sites % 64)
        for digit, plane in enumerate(np.split(self.words, plane_count(len(self.values)), axis=1)):
            unset = (np.asarray(state, np.int64) >> digit & 1) - 1
            words &= plane ^ unset.astype(np.uint64).reshape(-1, 1)
        return Lattices(words, self.geometry)

    def state_counts(self) -> NDArray[np.int64]:
        """The number of sites in each state, shape (count, states)."""
        counts = [self.in_state(state).population() for state in range(1, len(self.values))]
        return np.column_stack([self.sites - np.sum(counts, axis=0), *counts])

    def mask(self) -> NDArray[np.bool_]:
        """Unpack two states to bool, shape (count, *geometry.shape)."""
        return self._unpack(unset=0).view(np.bool_)

    def states(self) -> NDArray[np.uint8]:
        """Unpack to the number of each site's state."""
        first, *others = (plane.mask().view(np.uint8) for plane in self.planes)
        for digit, plane in enumerate(others, 1):
            first += plane * np.uint8(1 << digit)
        return first

    def spins(self) -> NDArray[np.int8]:
        """Unpack to the value of each site's state."""
        if self.values == SPINS:
            return self._unpack(unset=-1)
        states = self.states().view(np.int8)
        if self.values == tuple(range(len(self.values))):
            return states
        return np.array(self.values, np.int8)[states]

    def _unpack(self, unset: int) -> NDArray[np.int8]:
        bits = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little")
        table = np.where(bits, 1, unset).astype(np.int8)
        octets = self.words.view(np.uint8)
        out = np.empty((len(self), self.sites), np.int8)
        parallel_slices(lambda rows: _expand(octets[rows], table, out[rows]), len(self), self.sites)
        return out.reshape(len(self), *self.geometry.shape)


def batched(values: ArrayLike | Lattices, dim: int | None) -> NDArray[np.generic] | Lattices:
    """A user's lattices, with a batch axis. Given `dim`, a single lattice may come without one."""
    if dim not in (None, 2, 3):
        raise InputError(f"dim must be 2 or 3, not {dim!r}")
    if isinstance(values, Lattices):
        if dim not in (None, values.dim):
            raise InputError(f"dim is {dim}, but the lattices are {values.dim}D")
        return values
    array = np.asarray(values)
    if dim is None and array.ndim == 3 and len(set(array.shape)) == 1:
        size = len(array)
        raise InputError(
            f"shape {array.shape} can be {size} lattices of {size}×{size} (dim=2) or one lattice "
            f"of {size}×{size}×{size} (dim=3); give the keyword that fits"
        )
    if array.ndim == (dim or 2):
        return array[np.newaxis]
    if dim and array.ndim != dim + 1:
        raise InputError(f"dim is {dim}, but shape {array.shape} is not that of {dim}D lattices")
    return array


def pack(values: ArrayLike, first: int = 0) -> Lattices:
    """Pack a batch of square or cubic boxes that holds ±1, 0/1 or bool, as periodic lattices.

    `first` is the number that messages give to the first lattice.
    """
    array = np.asarray(values)
    if array.ndim not in (3, 4):
        raise InputError(
            f"lattices must have shape (count, L, L) or (count, L, L, L), not {array.shape}; "
            "the first axis is the batch"
        )
    if array.dtype.kind not in "biuf":
        raise InputError(f"lattices must hold numbers or bool, not {array.dtype}")
    count, geometry = len(array), Geometry.of(array.shape[1:])
    sites = geometry.sites
    words = np.empty((count, word_count(sites)), np.uint64)

    def pack_rows(rows: slice) -> None:
        batch = array[rows]
        small = batch.dtype == np.uint8 and batch.max(initial=0) < 128
        if batch.dtype not in (np.int8, np.bool_) and not small:
            batch = np.where((batch == 0) | (np.abs(batch) == 1), batch, 2).astype(np.int8)
        flat = np.ascontiguousarray(batch).view(np.int8).reshape(len(batch), sites)
        if (bad := _compress(flat, words[rows])) >= 0:
            raise _value_error(array[rows][bad], first + rows.start + bad)

    parallel_slices(pack_rows, count, sites)
    return Lattices(words, geometry)


def pack_states(values: ArrayLike) -> Lattices:
    """As `pack`, but it also takes masks of 0 and 255, and the labels 0 … 15 of more states."""
    array = np.asarray(values)
    try:
        return pack(array)
    except InputError:
        if array.dtype.kind not in "iu" or not array.size:
            raise
        if array.min() == 0 and np.isin(array, (0, 255)).all():  # a mask, as images store it
            return pack(array != 0)
        if array.min() < 0 or not 1 < array.max() < MAX_STATES:
            raise
    return pack_numbers(array, tuple(range(int(array.max()) + 1)))


def pack_numbers(numbers: NDArray[np.generic], values: tuple[int, ...]) -> Lattices:
    """From the number of each site's state, which is its place among `values`."""
    if len(values) == 2:
        return replace(pack(numbers), values=values)
    digits = range(plane_count(len(values)))
    planes = [pack(np.bitwise_and(numbers, 1 << digit) != 0) for digit in digits]
    return Lattices(np.hstack([plane.words for plane in planes]), planes[0].geometry, values)


def _value_error(lattice: NDArray[np.generic], number: int) -> InputError:
    strange = ~np.isin(lattice, (-1, 0, 1))
    if not strange.any():
        return InputError(f"lattice {number} holds both 0 and -1; spins are either ±1 or 0/1")
    site = tuple(int(i) for i in np.unravel_index(strange.argmax(), lattice.shape))
    return InputError(
        f"lattice {number} holds {lattice[site]} at site {site}; spins are ±1, 0/1 or bool"
    )


@kernel
def _compress(values: NDArray[np.int8], words: Words) -> int:
    """Fill `words`, and return the first row that is neither ±1 nor 0/1, or -1."""
    whole, rest = divmod(values.shape[1], 64)
    tail = np.ones(64, np.int8)
    for row in range(len(values)):
        tail[:rest] = values[row, 64 * whole :]
        zero = minus = other = np.uint64(0)
        for w in range(words.shape[1]):
            lanes = load(values, row * values.shape[1] + 64 * w) if w < whole else load(tail, 0)
            not_up = nonzero_lanes(lanes ^ 1)
            not_zero = nonzero_lanes(lanes)
            not_down = nonzero_lanes(~lanes)
            zero |= ~not_zero
            minus |= ~not_down
            other |= not_up & not_zero & not_down
            words[row, w] = ~not_up
        if rest:
            words[row, whole] &= (np.uint64(1) << np.uint64(rest)) - np.uint64(1)
        if other or (zero and minus):
            return row
    return -1


@kernel
def _expand(octets: NDArray[np.uint8], table: NDArray[np.int8], out: NDArray[np.int8]) -> None:
    whole, rest = divmod(out.shape[1], 8)
    eights = table.view(np.uint64)
    for row in range(len(out)):
        source, target = octets[row], out[row, : 8 * whole].view(np.uint64)
        for i in range(whole):
            target[i] = eights[source[i]]
        for i in range(rest):
            out[row, 8 * whole + i] = table[8 * source[whole] + i]
