"""The lattices. Each is one row of the table: the bonds of a unit cell, and what is known of it."""

from dataclasses import dataclass, field
from itertools import product

Offset = tuple[int, ...]
Bond = tuple[int, int, Offset]  # from a site of a cell, to a site of the cell at this offset


@dataclass(frozen=True)
class UnitCell:
    """`known` has the thresholds of site and bond percolation, and the Ising model's T_c."""

    bonds: tuple[Bond, ...]
    known: dict[str, str] = field(default_factory=dict)

    @property
    def dim(self) -> int:
        return len(self.bonds[0][2])

    @property
    def basis(self) -> int:
        """The number of sites in a cell."""
        return 1 + max(max(start, end) for start, end, _ in self.bonds)


def known_value(published: str) -> float:
    """The number in a known value such as "0.3116077(2)", without its error."""
    return float(published.partition("(")[0])


def _bravais(*offsets: Offset) -> tuple[Bond, ...]:
    return tuple((0, 0, offset) for offset in offsets)


def _within(dim: int, steps: int) -> tuple[Bond, ...]:
    """To every cell that is at most one step away along so many axes at once."""
    offsets = (each for each in product((-1, 0, 1), repeat=dim) if each > (0,) * dim)
    return _bravais(*(each for each in offsets if sum(map(abs, each)) <= steps))


# Cells are primitive, so L × L of them form a 60° rhombus on the triangular, honeycomb and kagome
# lattices, and L³ a rhombohedron on bcc and fcc. docs/models.md gives the sources of the values.
LATTICES = {
    "square": UnitCell(_within(2, 1), {"site": "0.59274605", "bond": "0.5", "ising": "2.269185"}),
    "triangular": UnitCell(
        _bravais((0, 1), (1, 0), (1, -1)),
        {"site": "0.5", "bond": "0.34729636", "ising": "3.640957"},
    ),
    "honeycomb": UnitCell(
        ((0, 1, (0, 0)), (1, 0, (0, 1)), (1, 0, (1, 0))),
        {"site": "0.69704023", "bond": "0.65270364", "ising": "1.518651"},
    ),
    "kagome": UnitCell(
        ((0, 1, (0, 0)), (0, 2, (0, 0)), (1, 2, (0, 0)),
         (1, 0, (0, 1)), (2, 0, (1, 0)), (2, 1, (1, -1))),
        {"site": "0.65270364", "bond": "0.52440500", "ising": "2.143319"},
    ),
    "cubic": UnitCell(
        _within(3, 1), {"site": "0.3116077(2)", "bond": "0.2488118(1)", "ising": "4.511523"}
    ),
    "bcc": UnitCell(
        _within(3, 1) + _bravais((1, 1, 1)),
        {"site": "0.2459615(2)", "bond": "0.1802876(2)", "ising": "6.35435(2)"},
    ),
    "fcc": UnitCell(
        _within(3, 1) + _bravais((0, 1, -1), (1, 0, -1), (1, -1, 0)),
        {"site": "0.1992352(2)", "bond": "0.1201638(2)", "ising": "9.7973(1)"},
    ),
}  # fmt: skip

DEFAULT_LATTICES = {2: "square", 3: "cubic"}

# Wider neighbourhoods, for clusters alone: the spins interact with their nearest neighbours.
NEIGHBOURHOODS = {
    ("square", 8): UnitCell(_within(2, 2), {"site": "0.40725395"}),
    ("cubic", 18): UnitCell(_within(3, 2), {"site": "0.1372(1)"}),
    ("cubic", 26): UnitCell(_within(3, 3), {"site": "0.097644(1)"}),
}
