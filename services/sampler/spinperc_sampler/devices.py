"""Where chains run."""

import numpy as np

from spinperc_core.errors import InputError
from spinperc_sampler.cpu.replicas import CpuReplicas
from spinperc_sampler.models import Ising, Source
from spinperc_sampler.replicas import Replicas


def resolve_device(source: Source) -> Source:
    """The same source, with the device that will really be used."""
    from dataclasses import replace

    if source.device == "cuda":
        raise InputError("device 'cuda' was asked for, but there is no CUDA GPU")
    return replace(source, device="cpu")


def start_replicas(source: Source, model: Ising, random: np.random.Generator) -> Replicas:
    return CpuReplicas(model, source.size, source.dim, random)
