"""Where chains run."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache

import numpy as np

from spinperc_core.errors import InputError
from spinperc_core.gpu_work import why_not_for_a_gpu
from spinperc_core.models.built_in import Ising
from spinperc_core.models.updates import is_plain_ising
from spinperc_sampler import gpu
from spinperc_sampler.chains import Chains, CpuChains, IsingChains
from spinperc_sampler.cpu.replicas import CpuReplicas
from spinperc_sampler.graph.replicas import GraphReplicas
from spinperc_sampler.source import Source


def resolve_device(source: Source) -> Source:
    """The same source, with the device that will really be used."""
    if source.device == "cpu":
        return source
    if source.device == "cuda":
        if source.algorithm == "wolff":
            raise InputError("algorithm 'wolff' runs only on the CPU; 'swendsen-wang' runs on both")
        if reason := gpu.verdict().unusable:
            raise InputError(f"device 'cuda' needs a CUDA GPU, but {reason}; use 'auto' or 'cpu'")
    reason = why_not_for_a_gpu(source.model, source.geometry, source.algorithm, source.device)
    if not reason and source.device == "auto":
        reason = gpu.verdict().unused
    if reason:
        _log_once(reason)
        return replace(source, device="cpu")
    return replace(source, device="cuda")


@cache
def _log_once(reason: str) -> None:
    gpu.log.info("sampling on the CPU: %s", reason)


def open_chains(source: Source, random: np.random.Generator) -> AbstractContextManager[Chains]:
    model, geometry = source.model, source.geometry
    replicas: GraphReplicas | CpuReplicas
    if not is_plain_ising(model, geometry):
        replicas = GraphReplicas(model, geometry, random)
        return nullcontext(CpuChains(replicas, model, geometry, random))
    assert isinstance(model, Ising)
    if source.device == "cuda":
        from spinperc_sampler.cuda import chains

        return chains.open_chains(model, geometry, random)
    replicas = CpuReplicas(model, geometry.size, geometry.dim, random)
    return nullcontext(IsingChains(replicas, model, geometry, random))
