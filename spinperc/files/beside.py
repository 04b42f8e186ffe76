"""What a file holds beside an array of lattices: other arrays, columns and attributes."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from spinperc.files.arrays import Array, constant
from spinperc_core.errors import InputError

# What such a group holds is about the arrays of the group above it.
PARAMETER_GROUPS = r"(?i:params?|parameters|meta|metadata|config|settings)"


@dataclass(frozen=True)
class Beside:
    path: Path
    array: Array
    arrays: list[Array]  # all of the file's
    ignored: list[str]

    def all(self, names: str) -> list[Array]:
        """For each name that matches, the array or attribute that is nearest to the lattices."""
        array = self.array
        others = [
            other
            for other in self.arrays
            if other is not array
            and (re.fullmatch(names, other.leaf) or re.fullmatch(names, other.name))
            and f"/{array.name}".startswith(_scope(other))
        ]
        candidates = [other for other in others if other.group == array.group]
        candidates += [
            constant(k, array.attributes[k]) for k in array.attributes if re.fullmatch(names, k)
        ]
        candidates += sorted(others, key=lambda other: -len(other.group))
        nearest: dict[str, Array] = {}
        for other in candidates:
            if other.leaf not in self.ignored:
                nearest.setdefault(other.leaf, other)
        return list(nearest.values())

    def first(self, names: str) -> Array | None:
        return next(iter(self.all(names)), None)

    def named(self, key: str) -> Array:
        """The one that an option names, wherever in the file it is."""
        anywhere = (other for other in self.arrays if other.name == key.strip("/"))
        if found := self.first(re.escape(key)) or next(anywhere, None):
            return found
        offer = ", ".join([*self.array.attributes, *(a.name for a in self.arrays if a.name)])
        raise InputError(f"it has no array or attribute {key!r}; it has {offer or 'none':.200}")

    @property
    def describes_rows(self) -> bool:
        """Whether there is a value for each row, as T is, and not for each column too, as x is."""
        shape = self.array.shape
        lengths = {math.prod(other.shape) for other in self.arrays if other is not self.array}
        return len(shape) > 1 and shape[0] in lengths and math.prod(shape[1:]) not in lengths


def _scope(array: Array) -> str:
    """How the paths of the arrays that it may describe begin."""
    groups = array.name.split("/")[:-1]
    if groups and re.fullmatch(PARAMETER_GROUPS, groups[-1]):
        groups.pop()
    return "/".join(["", *groups, ""])
