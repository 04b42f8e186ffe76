"""What a user may say about a file of lattices."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Reading:
    """The commands' options of the same names. What is unset is taken from the file."""

    dim: int | None = None
    size: int | None = None
    packed: Literal["big", "little"] | None = None
    key: str | None = None
    temperature: float | None = None
    probability: float | None = None
    temperature_key: str | None = None
    probability_key: str | None = None
    pattern: str | None = None
    field: float | None = None
    ignore: str | None = None

    @property
    def ignored(self) -> list[str]:
        return [name.strip() for name in (self.ignore or "").split(",")]

    @property
    def control_keys(self) -> dict[str, str]:
        keys = {"T": self.temperature_key, "p": self.probability_key}
        return {symbol: key for symbol, key in keys.items() if key}
