"""What was varied from lattice to lattice: T, p, or a control that the user names."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spinperc.files.arrays import Array, constant
from spinperc.files.beside import Beside
from spinperc.files.hamiltonian import FIELD, said
from spinperc.files.reading import Reading
from spinperc.files.second_file import values_in
from spinperc_core.errors import InputError
from spinperc_core.models.imported import CONTROL_NAME

# Lower-case t is not among them: it is as often the time.
_NAMES = {
    "T": r"T|Ts|(?i:temps?|temperatures?)",
    "beta": r"(?i:betas?|β)",
    "p": r"p|ps|(?i:probability|probabilities)",
}
_NUMBER = r"(?<![\d.])\d+(?:[.,p]\d+)?(?:[eE][-+]?\d+)?(?!\d|\.\d)"


@dataclass(frozen=True)
class Controls:
    symbol: str  # T, p, H, or the user's own word
    values: NDArray[np.float64]  # each stands for an equal run of lattices


def control_name(beside: Beside, reading: Reading) -> str:
    """That of a control other than T and p. Our own exports say theirs."""
    name = reading.control or ""
    if not name and beside.first(re.escape(own := said(beside, "control"))):
        name = own
    if name and not re.fullmatch(CONTROL_NAME, name):
        raise InputError(
            "--control takes up to 40 letters, digits and spaces, beginning with a letter"
        )
    return name


def from_name(pattern: str, path: Path, array: Array, control: str) -> dict[str, float]:
    """The numbers that a pattern such as "run*_L{L}_T{T}" finds in the file's or array's name."""
    expressions = {f"{{{control}}}": rf"((?<!-)[-+]?{_NUMBER})"} if control else {}
    expressions |= {f"{{{symbol}}}": f"({_NUMBER})" for symbol in _NAMES}
    expressions |= {"*": "[^/]*", "{L}": r"(?<!\d)(\d+)(?!\d)"}
    parts = re.split(r"(\*|\{[\w ]*\})", pattern)
    fields = [part for part in parts if part.startswith("{")]
    if not fields or len(set(fields)) < len(fields) or not set(fields) <= set(expressions):
        raise InputError(
            "--pattern takes {T}, {beta}, {p} or the name that --control gives, and {L}, once "
            "each, as in 'T{T}_*'"
        )
    body = "".join(expressions.get(part) or re.escape(part) for part in parts)
    for name in (path.absolute().as_posix(), array.name, array.group):
        if match := re.fullmatch(rf"(?:.*/)?{body}(?:\.[A-Za-z]\w*)?", name):
            numbers = (float(re.sub("[,p]", ".", text)) for text in match.groups())
            return dict(zip((field[1:-1] for field in fields), numbers, strict=True))
    raise InputError(f"its name does not match --pattern {pattern!r}; * stands for any text")


def own_control(
    name: str, beside: Beside, batch: tuple[int, ...], reading: Reading, named: dict[str, float]
) -> Controls:
    if reading.control_file:
        source = values_in(reading.control_file, reading.control_key, re.escape(name), beside.path)
    elif name in named:
        source = constant("its name", named[name])
    else:
        source = beside.named(reading.control_key or name)
    symbol = "H" if re.fullmatch(FIELD, name) else name
    symbol = next((usual for usual in _NAMES if re.fullmatch(_NAMES[usual], name)), symbol)
    return _controls(symbol, source, batch)


def find_controls(
    beside: Beside, batch: tuple[int, ...], reading: Reading, named: dict[str, float]
) -> Controls | None:
    """T or p, from the options, the name and the file. Where two of them tell, they must agree."""
    options = {"T": reading.temperature, "p": reading.probability}
    told = [
        _controls(symbol, constant(source, value), batch)
        for source, values in (("the option", options), ("its name", named))
        for symbol, value in values.items()
        if symbol in _NAMES and value is not None
    ]
    sources = [
        ("T", reading.temperature_key, reading.temperature_file, f"{_NAMES['T']}|{_NAMES['beta']}"),
        ("p", reading.probability_key, reading.probability_file, _NAMES["p"]),
    ]
    for symbol, key, file, names in sources:
        if key or file:
            source = values_in(file, key, names, beside.path) if file else beside.named(str(key))
            inverse = symbol == "T" and re.fullmatch(_NAMES["beta"], source.leaf)
            told.append(_controls("beta" if inverse else symbol, source, batch))
    if not (reading.temperature_key or reading.probability_key):
        for symbol, names in _NAMES.items():
            relevant = not told or (symbol == "p") == (told[0].symbol == "p")
            if relevant and (own := beside.first(names)):
                told.append(_controls(symbol, own, batch))
                break
    for other in told[1:]:
        _check_agreement(told[0], other)
    return told[-1] if told else None


def _check_agreement(first: Controls, second: Controls) -> None:
    if first.symbol != second.symbol:
        raise InputError("give either temperatures or occupation probabilities, not both")
    length = math.lcm(len(first.values), len(second.values))
    ours, theirs = (np.repeat(c.values, length // len(c.values)) for c in (first, second))
    if (differing := ~np.isclose(theirs, ours, 1e-6, 0)).any():
        at = differing.argmax()
        raise InputError(
            f"it is given both {ours[at]:.12g} and {theirs[at]:.12g} as its temperature or "
            "probability; drop the option or pattern that is wrong"
        )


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
            f"it needs one value, or one for each{source.skipped}"
        )
    distinct, inverse = np.unique(source.load().ravel(), return_inverse=True)
    # By way of text, a float32 4.47 becomes 4.47 and not 4.46999979.
    values = np.array([float(str(value)) for value in distinct])
    if not np.isfinite(values).all():
        raise InputError(f"{source.name} gives {symbol} = {values[-1]}; it must be finite")
    if symbol in _NAMES and (bad := values[values <= 0]).size:
        raise InputError(f"{source.name} gives {symbol} = {bad[0]}; it must be above 0")
    if symbol == "p" and values[-1] > 1:
        raise InputError(f"{source.name} gives p = {values[-1]}; a probability is at most 1")
    rounded = np.array([float(f"{v:.12g}") for v in (1 / values if symbol == "beta" else values)])
    return Controls("T" if symbol == "beta" else symbol, rounded[inverse])
