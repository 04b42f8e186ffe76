"""Figures as data. One description gives the PDF, the PNG and the table behind them."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from numpy.typing import ArrayLike

from spinperc_flows.analysis.resampling import Series
from spinperc_scaling.estimate import Estimate

Rows = list[dict[str, Any]]

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
}
_MARKERS = "osD^vP<>X*"
_ACCENT = "#b2182b"


def export(width: float, height: float, draw: Callable[[Figure], None]) -> dict[str, bytes]:
    """Draw on a figure of so many inches, whatever the user's matplotlibrc, and with no date."""
    images = {}
    with style.context(["default", _STYLE]):
        figure = Figure((width, height))
        draw(figure)
        for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            file = io.BytesIO()
            figure.savefig(file, format=kind, dpi=150, metadata=metadata)
            images[kind] = file.getvalue()
    return images


@dataclass(frozen=True)
class Trace:
    """A trace of one `size` takes that size's colour. Others are black, or red if `accent`."""

    label: str
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike = np.nan
    kind: Literal["points", "joined", "line"] = "points"
    size: int | None = None
    accent: bool = False


def size_traces(
    curves: Mapping[int, Series],
    kind: Literal["points", "joined", "line"] = "joined",
    between: tuple[float, float] = (-np.inf, np.inf),
) -> list[Trace]:
    shown = {size: c[(between[0] <= c.x) & (c.x <= between[1])] for size, c in curves.items()}
    return [
        Trace(f"L = {size}", curve.x, curve.y, curve.error, kind, size)
        for size, curve in shown.items()
        if len(curve.x)
    ]


def wide_rows(table: Mapping[str, Mapping[int, Series]]) -> Rows:
    """A row for each size and control value, with a column for each quantity and its error."""
    rows: dict[tuple[int, float], dict[str, Any]] = {}
    for name, curves in table.items():
        for size, curve in curves.items():
            for x, y, error in zip(curve.x, curve.y, curve.error, strict=True):
                row = rows.setdefault((size, x), {"size": size, "control": x})
                row |= {name: y, f"{name}_error": error}
    return [rows[key] for key in sorted(rows)]


@dataclass(frozen=True)
class Panel:
    """`threshold` is marked by a vertical band, and `level` by a horizontal line."""

    xlabel: str
    ylabel: str
    traces: list[Trace]
    title: str = ""
    threshold: Estimate | None = None
    level: float | None = None
    log: bool = False


@dataclass(frozen=True)
class Chart:
    """`sizes` are all those of the study, so that a size has one colour in every figure."""

    name: str
    panels: list[Panel]
    sizes: list[int] = field(default_factory=list)
    caption: str = ""

    def table(self) -> Rows:
        return [
            {"panel": _letter(i), "series": trace.label, "kind": trace.kind, "size": trace.size}
            | {"x": x, "y": y, "error": error}
            for i, panel in enumerate(self.panels)
            for trace in panel.traces
            for x, y, error in np.broadcast(trace.x, trace.y, trace.error)
        ]

    def images(self) -> dict[str, bytes]:
        columns = 2 if len(self.panels) == 4 else min(len(self.panels), 3)
        rows = -(-len(self.panels) // columns)
        width, height = (3.7 if columns == 3 else 4.6) * columns, 3.2 * rows + 0.35

        def draw(figure: Figure) -> None:
            # Margins in inches: a layout engine would double the time.
            grid = figure.add_gridspec(
                rows, columns, left=0.8 / width, right=1 - 0.2 / width, wspace=0.3,
                bottom=0.55 / height, top=1 - 0.65 / height, hspace=0.33,
            )  # fmt: skip
            legend: dict = {}
            for i, panel in enumerate(self.panels):
                axes = figure.add_subplot(grid[divmod(i, columns)])
                legend |= self._draw(axes, panel)
                letter = f"({_letter(i)}) " if len(self.panels) > 1 else ""
                axes.set_title(letter + panel.title, y=1)
            handles = [legend[size] for size in sorted(legend)]
            if handles and len(self.panels) == 1:
                axes.legend(handles=handles)
            elif handles:
                figure.legend(handles=handles, loc="upper center", ncols=int(width))

        return export(width, height, draw)

    def _draw(self, axes: Axes, panel: Panel) -> dict:
        """Returns a legend handle for each size."""
        handles, others = {}, []
        for trace in panel.traces:
            x, y, error = np.broadcast_arrays(trace.x, trace.y, trace.error)
            rank = self.sizes.index(trace.size) if trace.size else 0
            shade = colormaps["viridis"](0.85 * (1 - rank / max(len(self.sizes) - 1, 1)))
            plain = _ACCENT if trace.accent else "black"
            colour = shade if trace.size else plain
            marker = "" if trace.kind == "line" else _MARKERS[rank % len(_MARKERS)]
            line = "" if trace.kind == "points" else "-"
            (drawn,) = axes.plot(x, y, marker=marker, ls=line, color=colour, label=trace.label)
            if marker:
                ends = np.column_stack([y - error, y + error, np.full(len(x), np.nan)])
                axes.plot(np.repeat(x, 3), ends.ravel(), color=colour, linewidth=0.8)
            if not trace.size:
                others.append(drawn)
            elif marker:
                handles[trace.size] = drawn
        if others:
            axes.legend(handles=others)
        if panel.level is not None:
            axes.axhline(panel.level, color="grey", linewidth=0.6, linestyle=":")
        if mark := panel.threshold:
            axes.set_xlim(axes.get_xlim())
            axes.axvline(mark.value, color=_ACCENT, linewidth=0.6)
            low, high = mark.value - mark.total, mark.value + mark.total
            axes.axvspan(low, high, color=_ACCENT, alpha=0.12, linewidth=0)
        if panel.log:
            axes.set(xscale="log", yscale="log")
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.yaxis.set_minor_formatter(NullFormatter())
        else:
            axes.locator_params(nbins=5)
        axes.set(xlabel=panel.xlabel, ylabel=panel.ylabel)
        return handles


def _letter(index: int) -> str:
    return chr(ord("a") + index)
