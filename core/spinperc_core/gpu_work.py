"""Which work goes to a GPU, if there is one. The sampler and the flow both need to know."""

from spinperc_core.geometry import Geometry
from spinperc_core.models.base import Model
from spinperc_core.models.updates import is_plain_ising

# Smaller lattices take a core milliseconds, about as long as Python needs to hand them over.
# The rule may not look at the count or the cores, on which no sample depends.
FEWEST_SITES = 16**3


def why_not_for_a_gpu(model: Model, geometry: Geometry, algorithm: str, device: str) -> str | None:
    if device == "cpu":
        return "device 'cpu' was asked for"
    if not is_plain_ising(model, geometry):
        return "only the Ising model on a periodic square or cube has a kernel for the GPU"
    if algorithm == "wolff":
        return "algorithm 'wolff' has no kernel for the GPU"
    if device == "auto" and geometry.sites < FEWEST_SITES:
        return f"lattices of under {FEWEST_SITES} sites are too little work for a GPU"
    return None
