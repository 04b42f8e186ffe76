"""What a user may say about a file of lattices."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

from spinperc_core.errors import InputError

MAX_LEVELS = 255  # a byte then says how many of them lie below a pixel


@dataclass(frozen=True)
class Reading:
    """The commands' options of the same names. What is unset is taken from the file."""

    key: str | None = None
    ignore: str | None = None
    dtype: str | None = None
    packed: Literal["big", "little"] | None = None
    dim: int | None = None
    size: int | None = None
    shape: str | None = None
    aspect: str | None = None
    samples_last: bool = False
    lattice: str | None = None
    boundary: str | None = None
    tiles: str | None = None
    states: int | None = None
    zero: Literal["empty", "state"] | None = None
    occupied: float | None = None
    above: str | None = None
    below: str | None = None
    temperature: float | None = None
    probability: float | None = None
    control: str | None = None
    temperature_key: str | None = None
    probability_key: str | None = None
    control_key: str | None = None
    temperature_file: Path | None = None
    probability_file: Path | None = None
    control_file: Path | None = None
    pattern: str | None = None
    field: float | None = None
    hamiltonian: Literal["potts"] | None = None

    def __post_init__(self) -> None:
        for name, annotation in get_type_hints(Reading).items():
            for kind in (kind for kind in get_args(annotation) if get_origin(kind) is Literal):
                if getattr(self, name) not in (None, *get_args(kind)):
                    raise InputError(f"--{name} must be {' or '.join(get_args(kind))}")
        meanings = [self.packed, self.states, self.occupied, self.above, self.below]
        if sum(meaning is not None for meaning in meanings) > 1:
            raise InputError("give only one of --packed, --states, --occupied, --above and --below")
        if (self.control_key or self.control_file) and not self.control:
            raise InputError("give the control's name too, as in --control density")
        if self.tiles and (self.boundary not in (None, "open") or self.lattice):
            raise InputError("tiles are open squares or cubes; drop --boundary and --lattice")
        if self.control and len(self.levels) > 1:
            raise InputError("the levels are the control; give one level, or drop --control")

    @property
    def ignored(self) -> list[str]:
        return [name.strip() for name in (self.ignore or "").split(",") if name.strip()]

    @property
    def columns(self) -> list[str]:
        """Those that the options name in a text file of lattices."""
        named = [
            (self.temperature_key, self.temperature_file),
            (self.probability_key, self.probability_file),
            (self.control_key, self.control_file),
        ]
        return [key for key, other_file in named if key and not other_file]

    @property
    def box(self) -> tuple[int, ...] | None:
        return _sides_of("--shape", self.shape)

    @property
    def proportions(self) -> tuple[int, ...] | None:
        return _sides_of("--aspect", self.aspect)

    @property
    def tile_sides(self) -> list[int]:
        words = [word.strip() for word in self.tiles.split(",")] if self.tiles else []
        if not all(re.fullmatch(r"\d{1,9}", word) and int(word) > 1 for word in words):
            raise InputError(f"--tiles takes sides, as in 16,32,64, not {self.tiles!r:.40}")
        return sorted(set(map(int, words)))

    @property
    def levels(self) -> list[float]:
        """Of grey images, ascending. They are listed, or given as start:stop:step."""
        text = self.above or self.below
        if not text:
            return []
        rule = f"levels are written as 128, as 90,100,110 or as 90:110:5, not as {text!r:.40}"
        try:
            levels = [float(word) for word in text.split(":" if ":" in text else ",")]
        except ValueError:
            raise InputError(rule) from None
        if not all(map(math.isfinite, levels)):
            raise InputError(rule)
        if ":" in text:
            if len(levels) != 3 or levels[1] < levels[0] or levels[2] <= 0:
                raise InputError(rule)
            start, stop, step = levels
            count = int(min((stop - start) / step + 1e-6, MAX_LEVELS)) + 1
            digits = 9 - math.floor(math.log10(step))  # 0.1 + 0.2 is to be 0.3
            levels = [round(start + i * step, digits) + 0.0 for i in range(count)]
        if len(levels) > MAX_LEVELS:
            raise InputError(f"the limit is {MAX_LEVELS} levels")
        return sorted(set(levels))


def _sides_of(option: str, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not sides_in(text):
        raise InputError(f"{option} takes two or three whole numbers, as 20x36, not {text!r:.40}")
    return sides_in(text or "")


def sides_in(text: str) -> tuple[int, ...] | None:
    """Those of "20x36"."""
    if not re.fullmatch(r"[1-9]\d{0,8}([xX×,][1-9]\d{0,8}){1,2}", text.replace(" ", "")):
        return None
    return tuple(map(int, re.findall(r"\d+", text)))
