"""What a file says of the system behind its lattices: field, couplings, lattice and boundary.

Ours is E = −Σ s_i s_j − H Σ s_i, over the nearest neighbours of a periodic square or cubic lattice.
"""

import math
import re

import numpy as np

from spinperc.files.arrays import Array
from spinperc.files.beside import Beside
from spinperc.files.text import number
from spinperc_core.errors import InputError

_FIELD = r"B|(?i:h|[hb]_?(?:z|ext|field)|(?:(?:ext|external|mag|magnetic)[ _]?)?fields?)"
_NEAREST = r"(?i:j|j_?(?:[1xyz]|ij|nn)|couplings?)"
_FURTHER = r"(?i:j_?(?:[23]|nnn))"
_LATTICE = r"(?i:lattice(?:_?type)?|geometry)"
_BOUNDARY = r"(?i:bcs?|boundary(?:_?conditions?)?|boundaries)"
_PERIODIC = r"(?i:pbc|periodic)"
_WIDTH = r"(?i:w|width)"

NUMBERS = "|".join([_FIELD, _NEAREST, _FURTHER])
NAMES = "|".join([NUMBERS, _LATTICE, _BOUNDARY, _PERIODIC, _WIDTH])

_OTHER_LATTICES = r"\btri|hex|honey|kagom|lieb|[bf]cc|cent(er|re)|diamond|pyro|chain"
_OTHER_BOUNDARIES = r"open|free|fixed|obc|helical|anti|non"


def check_neighbours(beside: Beside) -> None:
    """A triangular or open lattice has a periodic square one's shape, but other clusters."""
    for names, others in (
        (_LATTICE, _OTHER_LATTICES),
        (_BOUNDARY, _OTHER_BOUNDARIES),
        (_PERIODIC, r"^(0|0\.0|false|no)$"),
    ):
        for source in beside.all(names):
            if re.search(others, text := _text(source), re.IGNORECASE):
                raise InputError(
                    f"it has {source.leaf} = {text}, and files are read as periodic square or "
                    f"cubic lattices; --ignore {source.leaf} reads it so, and spinperc clusters "
                    "then takes --lattice and --boundary"
                )


def find_field(beside: Beside, given: float | None) -> tuple[float, str]:
    """The one field of all the lattices, and a doubt if they may not share it."""
    told = {} if given is None else {"--field": given}
    doubt = ""
    for source in beside.all(_FIELD):
        if source.leaf in ("h", "H") and beside.first(_WIDTH):  # an image's height
            continue
        values = _distinct(source)
        if len(values) == 1:
            told[source.leaf] = values[0]
        elif values:
            doubt = (
                f"{source.leaf} takes several values; if it is the field, save each value's "
                f"lattices apart, and if it is not, give --ignore {source.leaf}"
            )
    fields = set(told.values())
    if len(fields) > 1 or not all(map(math.isfinite, fields)):
        found = " and ".join(f"{name} is {value:.12g}" for name, value in told.items())
        raise InputError(
            f"the field must be one finite number, but {found}; --ignore takes the name of what "
            "is not the field"
        )
    return (fields.pop() + 0.0 if fields else 0.0), doubt


def find_couplings(beside: Beside) -> dict[str, str]:
    """By name, those that differ from ours, each in words such as "j1 = -1"."""
    couplings = {}
    for names, ours in ((_NEAREST, 1), (_FURTHER, 0)):
        for source in beside.all(names):
            values = _distinct(source)
            if len(values) > 1:
                couplings[source.leaf] = f"a varying {source.leaf}"
            elif values and values[0] != ours:
                couplings[source.leaf] = f"{source.leaf} = {values[0]:.12g}"
            elif source.leaf == "couplings" and not values and (words := _text(source)):
                couplings[source.leaf] = words  # as `export` writes them
    return couplings


def _distinct(source: Array) -> list[float]:
    """Its one number, or at least two of them. Empty if it holds something else."""
    if source.dtype.kind not in "iuf" or not math.prod(source.shape):
        spelled = number(_text(source))
        return [] if spelled is None else [spelled]
    values: set[float] = set()
    for piece in source.pieces():
        # By way of text, a float32 0.3 becomes 0.3 and not 0.30000001.
        values |= {float(str(value)) for value in np.unique(piece)[:2]}
        if len(values) > 1:
            break
    return sorted(values)


def _text(source: Array) -> str:
    """Its one value, or "" if it has several or is pickled."""
    pickled = source.dtype.hasobject and not source.dtype.metadata  # h5py marks its strings so
    if pickled or math.prod(source.shape) != 1:
        return ""
    value = source.load().item()
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value))[:200]
