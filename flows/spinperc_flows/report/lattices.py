"""Pictures of single lattices, as in the paper's figure 1."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from spinperc_flows.figures.canvas import Cells, Plot, house_style
from spinperc_flows.figures.chart import Rows
from spinperc_flows.measurements import Measurements

_SIDE = 128  # of the corner that is drawn
_COLOURS = {
    "spins": ("#2166ac", "#d6604d", *colormaps["tab20"](range(2, 16))[::-1]),
    "mask": ("#eeeeee", "#1b7837"),
}
# Where a face's two axes run on the page, and how brightly it is lit.
_LEFT, _RIGHT, _DOWN = (-0.866, 0.4), (0.866, 0.4), (0.0, -1.0)
_CUBE = [(_LEFT, _DOWN, 0.85), (_RIGHT, _DOWN, 0.68), (_RIGHT, _LEFT, 1.0)]
_SQUARE = [(_DOWN, (1.0, 0.0), 1.0)]


@dataclass(frozen=True)
class Picture:
    control: float
    kind: str
    sites: NDArray[np.uint8]  # the number of each one's state

    @property
    def faces(self) -> list[NDArray[np.uint8]]:
        """A square, or the three faces of a cube that meet at the origin."""
        corner = self.sites[(slice(_SIDE),) * self.sites.ndim]
        return [corner] if corner.ndim == 2 else [corner[0], corner[:, 0], corner[:, :, 0]]

    def draw(self, axes: Axes, symbol: str) -> None:
        palette = np.array([to_rgb(colour) for colour in _COLOURS[self.kind]])
        views = _SQUARE if self.sites.ndim == 2 else _CUBE
        for face, (first, second, light) in zip(self.faces, views, strict=True):
            edges = np.indices([side + 1 for side in face.shape])
            x, y = np.tensordot(np.column_stack([first, second]), edges, 1)
            axes.pcolormesh(x, y, light * palette[face.astype(int)], rasterized=True)
        share = f"cluster of {self.sites.mean():.1%} of the sites"
        state = f"L = {min(self.sites.shape)}, {symbol} = {self.control:g}"
        axes.set_title(state if self.kind == "spins" else share, loc="center")
        axes.set_aspect("equal")
        axes.set_axis_off()


@dataclass(frozen=True)
class Gallery:
    pictures: list[Picture]
    symbol: str
    name: str = "lattices"

    def table(self) -> Rows:
        return [
            {"control": picture.control, "picture": picture.kind, "face": face}
            | {"i": i, "j": j, "state": int(value)}
            for picture in self.pictures
            for face, sites in enumerate(picture.faces)
            for (i, j), value in np.ndenumerate(sites)
        ]

    @property
    def cells(self) -> Cells:
        return Cells(len(self.pictures), len(self.pictures), 2.6, 2.8, (0.1, 0.06, 0.1, 0.34))

    def key(self) -> list[tuple[int, str, str]]:
        return []

    def figure(self) -> Figure:
        with house_style():
            figure = Plot(self.cells.size)
            for i, picture in enumerate(self.pictures):
                picture.draw(self.cells.axes(figure, i), self.symbol)
        return figure


def charts(measurements: Measurements) -> list[Gallery]:
    pictures = [
        Picture(snapshot.control, kind, sites.astype(np.uint8))
        for snapshot in measurements.snapshots
        for kind, sites in (("spins", snapshot.states), ("mask", snapshot.mask))
        if sites is not None
    ]
    return [Gallery(pictures, measurements.study.system.symbol)] if pictures else []
