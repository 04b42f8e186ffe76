"""`spinperc.compare`: several studies on one plot."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from spinperc.api.results import Results, load
from spinperc_core.errors import InputError
from spinperc_core.observables import OBSERVABLES
from spinperc_flows.figures.canvas import Plot, house_style

Source = Results | str | Path
Curve = tuple[str, NDArray]  # what it adds to its label; and rows of x, y and the error

_OF_A_LINE = ("threshold", "nu")


def compare(
    studies: Iterable[Source] | Mapping[str, Source],
    quantity: str | None = None,
    *,
    sizes: Iterable[int] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one quantity of several studies, with a colour for each study.

    `studies` are results or their folders; the keys of a dict label them. For scans, `quantity` is
    a column of `observables`, by default the probability that gave the threshold. `sizes` picks
    the L that are drawn, by default each study's largest. For phase diagrams it is "threshold" or
    "nu". With `ax` it draws there, and returns that figure.
    """
    labelled = _labelled(studies)
    wanted = None if sizes is None else np.atleast_1d(sizes).tolist()  # type: ignore[call-overload]
    drawn, axes_of = [], {}
    for label, results in labelled:
        if "line" in results.to_dict():
            axes_of[label], curves = _line(label, results, quantity or "threshold")
        else:
            axes_of[label], curves = _scan(label, results, quantity, wanted)
        drawn.append((label, curves))
    if len(kinds := set(axes_of.values())) > 1:
        each = "; ".join(f"{label} has {y} against {x}" for label, (x, y) in axes_of.items())
        raise InputError(f"the studies do not share their axes: {each}")

    with house_style():
        axes = ax or Plot((5, 3.6), layout="constrained").add_subplot()
        handles, labels = [], []
        for number, (label, curves) in enumerate(drawn):
            for (suffix, (x, y, error)), marker in zip(curves, cycle("osD^v"), strict=False):
                look: dict[str, Any] = {"color": f"C{number}", "marker": marker}
                labels.append((label + suffix).replace("$", r"\$"))  # a name is no formula
                handles.append(axes.errorbar(x, y, error, label=labels[-1], **look))
        (xlabel, ylabel), *_ = kinds
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.legend(handles, labels)
    figure = axes.get_figure(root=True)
    assert figure
    return figure


def _labelled(studies: Iterable[Source] | Mapping[str, Source]) -> list[tuple[str, Results]]:
    if isinstance(studies, Source):
        studies = [studies]
    sources = studies.values() if isinstance(studies, Mapping) else studies
    opened = [each if isinstance(each, Results) else load(each) for each in sources]
    if not opened:
        raise InputError("there is no study to compare")
    labels = (
        [*map(str, studies)] if isinstance(studies, Mapping) else [r.study.name for r in opened]
    )
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({number})" for number, label in enumerate(labels, 1)]
    return list(zip(labels, opened, strict=True))


def _line(label: str, results: Results, quantity: str) -> tuple[tuple[str, str], list[Curve]]:
    if quantity not in _OF_A_LINE:
        raise InputError(
            f'{label} is a phase diagram, which has "threshold" and "nu"; '
            f"for {quantity!r}, compare its scans"
        )
    table = results.tables["line"]
    table = table.dropna(subset=quantity).sort_values(table.columns[0])
    points = table[[table.columns[0], quantity, f"{quantity}_total"]].to_numpy(float).T
    ylabel = results.symbols.scan if quantity == "threshold" else "ν"
    return (results.symbols.across, ylabel), [("", points)]


def _scan(
    label: str, results: Results, quantity: str | None, sizes: list[int] | None
) -> tuple[tuple[str, str], list[Curve]]:
    table = results.observables
    column = quantity or f"wrap_{results.estimates.wrapping.axes}"
    known = {each.name: each for each in OBSERVABLES if each.name in table}
    if column not in known:
        raise InputError(f"{label} has no {column!r}; it has {', '.join(known)}")
    if not (curves := list(_curves(table, column, sizes or [table["size"].max()]))):
        own = ", ".join(map(str, table["size"].unique()))
        raise InputError(f"{label} has none of the sizes {sizes}; it has {own}")
    title = known[column].title if quantity else "Wrapping or spanning probability"
    return (results.symbols.scan, title), curves


def _curves(table: Any, column: str, sizes: list[int]) -> Iterator[Curve]:
    for size, rows in table[table["size"].isin(sizes)].groupby("size"):
        yield f", L = {size}", rows[["control", column, f"{column}_error"]].to_numpy().T
