"""Large images are cut into tiles of several sizes, which finite-size scaling needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinperc_core.errors import InputError


class Tiler:
    """Tiles of the largest side go to each size in turn, so that no site counts for two sizes."""

    def __init__(self, sides: list[int]) -> None:
        self.sides = sides
        self.dealt = 0

    def cut(self, images: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[np.intp]]]:
        """The tiles of each size, with the number of the image that each one is from."""
        largest = max(self.sides)
        if largest > min(images.shape[1:]):
            shape = "×".join(map(str, images.shape[1:]))
            raise InputError(f"a tile of side {largest} does not fit in {shape}; lower --tiles")
        large = _tiles(images, largest)
        origin = np.repeat(np.arange(len(images)), len(large) // len(images))
        turn = (self.dealt + np.arange(len(large))) % len(self.sides)
        self.dealt += len(large)
        for number, side in enumerate(self.sides):
            if (own := turn == number).any():
                tiles = _tiles(large[own], side)
                yield tiles, np.repeat(origin[own], len(tiles) // own.sum())


def _tiles(images: NDArray[Any], side: int) -> NDArray[Any]:
    """What is left over at the far edges is dropped."""
    dim = images.ndim - 1
    windows = np.lib.stride_tricks.sliding_window_view(images, (1, *[side] * dim))
    return windows[(slice(None), *[slice(None, None, side)] * dim)].reshape(-1, *[side] * dim)
