"""Which updates and devices a model has, so that a study can be refused before any work."""

from spinperc_core.errors import InputError
from spinperc_core.geometry import Geometry
from spinperc_core.limits import MAX_GRAPH_SITES
from spinperc_core.models.base import Model
from spinperc_core.models.built_in import Ising

ALGORITHMS = ("auto", "wolff", "swendsen-wang", "metropolis")
DEVICES = ("auto", "cpu", "cuda")


def is_plain_ising(model: Model, geometry: Geometry) -> bool:
    """That has kernels of its own, for the CPU and the GPU, which need no table of neighbours."""
    return isinstance(model, Ising) and geometry.is_plain


def check_updates(model: Model, geometry: Geometry, algorithm: str, device: str) -> None:
    for name, choice, choices in (
        ("algorithm", algorithm, ALGORITHMS),
        ("device", device, DEVICES),
    ):
        if choice not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {choice!r}")
    if not model.thermal or is_plain_ising(model, geometry):
        return
    plain = "is for the Ising model on a periodic square or cube alone; use 'auto'"
    if algorithm == "swendsen-wang":
        raise InputError(f"algorithm: 'swendsen-wang' {plain}")
    if device == "cuda":
        raise InputError(f"device: 'cuda' {plain}")
    if algorithm == "wolff" and (model.potts_coupling or 0) <= 0:
        raise InputError(f"algorithm: 'wolff' alone cannot reach every state of {model.name!r}")
    if geometry.sites > MAX_GRAPH_SITES:
        raise InputError(
            f"size: this model and lattice take up to {MAX_GRAPH_SITES:,} sites, "
            f"not {geometry.sites:,}"
        )
