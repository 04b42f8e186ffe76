"""What the sampler reports beside its lattices."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostics:
    """As in sampler.proto."""

    device: str
    updates: str
    warmup: int
    spacing: int
    tau_steps: float
    tau_energy: float | None
    tau_magnetization: float | None
