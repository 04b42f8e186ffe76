"""Figures laid out as a grid of equal cells, so that a page can show each cell on its own."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

DPI = 150

_STYLE = {
    # Embedding DejaVu in a PDF takes longer than drawing the figure.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
}


class Plot(Figure):
    """A figure that a notebook shows without pyplot, and whose PDFs journals accept."""

    def savefig(self, fname: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # TrueType, and not Type 3
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        return image(self, "png", dpi=100)


@contextmanager
def house_style() -> Iterator[None]:
    """Whatever the user's matplotlibrc says."""
    with style.context(["default", _STYLE]):
        yield


def image(figure: Figure, kind: str, dpi: int = DPI) -> bytes:
    """With no date in it, so that one figure always gives the same bytes."""
    file = io.BytesIO()
    metadata = {"CreationDate": None} if kind == "pdf" else None
    with house_style():
        figure.savefig(file, format=kind, dpi=dpi, metadata=metadata)
    return file.getvalue()


@dataclass(frozen=True)
class Cells:
    """Lengths are in inches. `margins` are left, bottom, right and top; `header` is above all."""

    count: int
    columns: int
    width: float
    height: float
    margins: tuple[float, float, float, float]
    header: float = 0.0

    @property
    def size(self) -> tuple[float, float]:
        rows = -(-self.count // self.columns)
        return self.columns * self.width, rows * self.height + self.header

    def _corner(self, index: int) -> tuple[float, float]:
        """That at the top left, from the figure's own."""
        row, column = divmod(index, self.columns)
        return column * self.width, self.header + row * self.height

    def axes(self, figure: Figure, index: int) -> Axes:
        (x, y), (width, height) = self._corner(index), self.size
        left, bottom, right, top = self.margins
        return figure.add_axes(
            (
                (x + left) / width,
                1 - (y + self.height - bottom) / height,
                (self.width - left - right) / width,
                (self.height - bottom - top) / height,
            )
        )

    def cut(self, png: bytes) -> list[bytes]:
        """The figure's PNG as one for each cell."""
        whole, tiles = Image.open(io.BytesIO(png)).convert("RGB"), []
        for x, y in map(self._corner, range(self.count)):
            file = io.BytesIO()
            box = (DPI * x, DPI * y, DPI * (x + self.width), DPI * (y + self.height))
            whole.crop(box).save(file, "png")
            tiles.append(file.getvalue())
        return tiles
