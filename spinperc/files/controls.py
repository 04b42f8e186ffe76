"""The temperature, or the occupation probability, of the lattices in a file."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spinperc.files.arrays import Array, constant
from spinperc.files.beside import Beside
from spinperc.files.reading import Reading
from spinperc_core.errors import InputError

# Lower-case t is not among them: it is as often the time.
_NAMES = {
    "T": r"T|Ts|(?i:temps?|temperatures?)",
    "beta": r"(?i:betas?|β)",
    "p": r"p|ps|(?i:probability|probabilities)",
}
_NUMBER = r"(?<![\d.])\d+(?:[.,p]\d+)?(?:[eE][-+]?\d+)?(?!\d|\.\d)"
_FIELDS = {"*": "[^/]*", "{L}": r"(?<!\d)(?P<L>\d+)(?!\d)"}
_FIELDS |= {f"{{{symbol}}}": f"(?P<{symbol}>{_NUMBER})" for symbol in _NAMES}


@dataclass(frozen=True)
class Controls:
    model: Literal["ising", "site"]
    values: NDArray[np.float64]  # each stands for an equal run of lattices


def from_name(pattern: str, path: Path, array: Array) -> dict[str, float]:
    """The numbers that a pattern such as "run*_L{L}_T{T}" finds in the file's or array's name."""
    parts = re.split(r"(\*|\{\w*\})", pattern)
    fields = [part for part in parts if part.startswith("{")]
    if not fields or len(set(fields)) < len(fields) or not set(fields) <= set(_FIELDS):
        raise InputError("--pattern takes {T}, {beta} or {p}, and {L}, once each, as in 'T{T}_*'")
    body = "".join(_FIELDS.get(part) or re.escape(part) for part in parts)
    for name in (path.absolute().as_posix(), array.name, array.group):
        if match := re.fullmatch(rf"(?:.*/)?{body}(?:\.[A-Za-z]\w*)?", name):
            return {k: float(re.sub("[,p]", ".", text)) for k, text in match.groupdict().items()}
    raise InputError(f"its name does not match --pattern {pattern!r}; * stands for any text")


def find_controls(
    beside: Beside, batch: tuple[int, ...], reading: Reading, named: dict
) -> Controls | None:
    """From the options, the name and the file. Where two of them tell, they must agree."""
    options = {"T": reading.temperature, "p": reading.probability}
    told = [
        _controls(symbol, constant(source, value), batch)
        for source, values in (("the option", options), ("its name", named))
        for symbol, value in values.items()
        if symbol in _NAMES and value is not None
    ]
    for symbol, key in reading.control_keys.items():
        source = beside.named(key)
        inverse = symbol == "T" and re.fullmatch(_NAMES["beta"], source.leaf)
        told.append(_controls("beta" if inverse else symbol, source, batch))
    if not reading.control_keys:
        for symbol, names in _NAMES.items():
            relevant = not told or (symbol == "p") == (told[0].model == "site")
            if relevant and (own := beside.first(names)):
                told.append(_controls(symbol, own, batch))
                break
    for other in told[1:]:
        if other.model != told[0].model:
            raise InputError("give either temperatures or occupation probabilities, not both")
        if (differing := other.values[~np.isclose(other.values, told[0].values[0], 1e-6, 0)]).size:
            raise InputError(
                f"it is given both {told[0].values[0]:.12g} and {differing[0]:.12g} as its "
                "temperature or probability; drop the option or pattern that is wrong"
            )
    return told[-1] if told else None


def doubt_of_t(beside: Beside) -> str:
    """For lattices that have no temperature, what to say if they may have one after all."""
    if not beside.first("t"):
        return ""
    return (
        "t may be a time or a reduced temperature, so it is not taken for T; if it is T, give "
        "--temperature-key t, and if it is not, --ignore t"
    )


def _controls(symbol: str, source: Array, batch: tuple[int, ...]) -> Controls:
    """One value, one for each lattice, or one for each index of the first axis."""
    shape, batch = (tuple(n for n in axes if n != 1) for axes in (source.shape, batch))
    if source.dtype.kind not in "iuf":
        raise InputError(f"{source.name} holds {source.dtype}, and must hold numbers")
    if shape not in (batch[: len(shape)], (math.prod(batch),)):
        raise InputError(
            f"{source.name} has shape {source.shape}, but there are {math.prod(batch)} lattices; "
            "it needs one value, or one for each"
        )
    distinct, inverse = np.unique(source.load().ravel(), return_inverse=True)
    # By way of text, a float32 4.47 becomes 4.47 and not 4.46999979.
    values = np.array([float(str(value)) for value in distinct])
    if (bad := values[~(np.isfinite(values) & (values > 0))]).size:
        raise InputError(f"{source.name} gives {symbol} = {bad[0]}; it must be above 0 and finite")
    if symbol == "p" and values[-1] > 1:
        raise InputError(f"{source.name} gives p = {values[-1]}; a probability is at most 1")
    rounded = np.array([float(f"{v:.12g}") for v in (1 / values if symbol == "beta" else values)])
    return Controls("site" if symbol == "p" else "ising", rounded[inverse])
