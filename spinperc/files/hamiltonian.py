"""What a file says of the system behind its lattices: field, couplings, lattice and boundary.

Unless it says otherwise, E = −Σ s_i s_j − H Σ s_i on a periodic square or cubic lattice.
"""

import math
import re

import numpy as np

from spinperc.files.arrays import Array
from spinperc.files.beside import Beside
from spinperc.files.text import number
from spinperc_core.errors import InputError
from spinperc_core.unit_cells import LATTICES

FIELD = r"B|(?i:h|[hb]_?(?:z|ext|field)|(?:(?:ext|external|mag|magnetic)[ _]?)?fields?)"
_NEAREST = r"(?i:j|j_?(?:[1xyz]|ij|nn)|couplings?)"
_FURTHER = r"(?i:j_?(?:[23]|nnn))"
_LATTICE = r"(?i:lattice(?:_?type)?|geometry)"
_BOUNDARY = r"(?i:bcs?|boundary(?:_?conditions?)?|boundaries)"
_PERIODIC = r"(?i:pbc|periodic)"
_WIDTH = r"(?i:w|width)"

NUMBERS = "|".join([FIELD, _NEAREST, _FURTHER])
NAMES = "|".join([NUMBERS, _LATTICE, _BOUNDARY, _PERIODIC, _WIDTH])

# By what they mean. None is a kind that spinperc does not have.
_BOUNDARIES = {
    r"helical|anti|screw|twist|cylind|mixed": None,
    r"open|free|fixed|obc|non": "open",
    r"periodic|pbc|tor(us|oid)": "periodic",
}
_FLAGS: dict[str, str | None] = {r"^(0|0\.0|false|no)$": "open", r"^(1|1\.0|true|yes)$": "periodic"}
_OTHER_LATTICES = r"\btri|hex|honey|kagom|lieb|[bf]cc|cent(er|re)|diamond|pyro|chain"


def find_lattice(beside: Beside, given: str | None) -> str | None:
    """Programs lay a triangular lattice out in different ways, so only the user can vouch for it.

    Our own files have a `shape`, and are taken at their word.
    """
    for source in beside.all(_LATTICE):
        text = text_of(source)
        if given or not re.search(_OTHER_LATTICES, text, re.IGNORECASE):
            continue
        if text in LATTICES and said(beside, "shape"):
            return text
        raise InputError(
            f"it has {source.leaf} = {text}; give --lattice if its sites are laid out as in "
            f"docs/models.md, or --ignore {source.leaf} to read it as square or cubic"
        )
    return given


def find_boundary(beside: Beside, given: str | None) -> str | None:
    """The option has the last word: a periodic lattice may well be cut open."""
    if given:
        return given
    found = {}
    for names, meanings in ((_BOUNDARY, _BOUNDARIES), (_PERIODIC, _FLAGS)):
        for source in beside.all(names):
            for text in _texts(source):
                for words in (words for words in meanings if re.search(words, text, re.I)):
                    found[f"{source.leaf} = {text}"] = meanings[words]
                    break
    kinds = set(found.values())
    if None in kinds or len(kinds) > 1:
        raise InputError(
            f"it has {' and '.join(found)}, and edges are either all periodic or all open; give "
            "--boundary open to leave out the bonds across them"
        )
    return next(iter(kinds), None)


def said(beside: Beside, names: str) -> str:
    """The one value of this name as text, or nothing."""
    source = beside.first(names)
    return text_of(source) if source else ""


def find_field(beside: Beside, given: float | None) -> tuple[float, str]:
    """The one field of all the lattices, and a doubt if they may not share it."""
    told = {} if given is None else {"--field": given}
    doubt = ""
    for source in beside.all(FIELD):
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
            elif source.leaf == "couplings" and not values and (words := text_of(source)):
                couplings[source.leaf] = words  # as `export` writes them
    return couplings


def _distinct(source: Array) -> list[float]:
    """Its one number, or at least two of them. Empty if it holds something else."""
    if source.dtype.kind not in "iuf" or not math.prod(source.shape):
        spelled = number(text_of(source))
        return [] if spelled is None else [spelled]
    values: set[float] = set()
    for piece in source.pieces():
        # By way of text, a float32 0.3 becomes 0.3 and not 0.30000001.
        values |= {float(str(value)) for value in np.unique(piece)[:2]}
        if len(values) > 1:
            break
    return sorted(values)


def text_of(source: Array) -> str:
    """Its one value, or "" if it has several or is pickled."""
    texts = _texts(source)
    return texts[0] if len(texts) == 1 else ""


def _texts(source: Array) -> list[str]:
    """Its values, if it has no more than one for each axis of a lattice."""
    pickled = source.dtype.hasobject and not source.dtype.metadata  # h5py marks its strings so
    if pickled or not 0 < math.prod(source.shape) <= 3:
        return []
    values = source.load().ravel().tolist()
    return [(v.decode(errors="replace") if isinstance(v, bytes) else str(v))[:200] for v in values]
