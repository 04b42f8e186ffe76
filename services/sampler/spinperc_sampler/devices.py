"""Where chains run."""

import ctypes
import os
from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np

from spinperc_core.errors import InputError
from spinperc_core.models.built_in import Ising
from spinperc_core.models.updates import is_plain_ising
from spinperc_sampler.chains import Chains, IsingChains
from spinperc_sampler.cpu.replicas import CpuReplicas
from spinperc_sampler.graph.replicas import GraphReplicas
from spinperc_sampler.source import Source


@cache
def why_no_gpu() -> str | None:
    """None if there is a GPU. The cheap checks come first, as numba-cuda is slow to import."""
    if os.environ.get("NUMBA_ENABLE_CUDASIM") != "1":
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            return "this machine has no NVIDIA driver"
    if find_spec("numba_cuda") is None:
        return "numba-cuda is not installed (pip install 'spinperc[cuda]')"
    from spinperc_sampler.cuda import runtime

    return None if runtime.available() else "numba-cuda finds no GPU that it can use"


def resolve_device(source: Source) -> Source:
    """The same source, with the device that will really be used."""
    if source.device == "cuda":
        if source.algorithm == "wolff":
            raise InputError("algorithm 'wolff' runs only on the CPU; 'swendsen-wang' runs on both")
        if reason := why_no_gpu():
            raise InputError(f"device 'cuda' needs a CUDA GPU, but {reason}; use 'auto' or 'cpu'")
    suits_gpu = is_plain_ising(source.model, source.geometry) and source.algorithm != "wolff"
    on_gpu = source.device != "cpu" and suits_gpu and not why_no_gpu()
    return replace(source, device="cuda" if on_gpu else "cpu")


def start_chains(source: Source, random: np.random.Generator) -> Chains:
    model, geometry = source.model, source.geometry
    if not is_plain_ising(model, geometry):
        return Chains(GraphReplicas(model, geometry, random), model, geometry, random)
    assert isinstance(model, Ising)
    lattice = model, geometry.size, geometry.dim, random
    if source.device == "cuda":
        from spinperc_sampler.cuda.replicas import CudaReplicas

        return IsingChains(CudaReplicas(*lattice), model, geometry, random)
    return IsingChains(CpuReplicas(*lattice), model, geometry, random)
