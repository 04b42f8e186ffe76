"""One generator for each thread. It stays in registers while a kernel runs.

The number of threads follows from the lattice alone, so samples do not depend on the GPU.
"""

from spinperc_core.rng import Generator
from spinperc_sampler.cuda.runtime import DeviceArray, device, thread


@device
def open_generator(state: DeviceArray) -> Generator:
    i = thread()
    return state[0, i], state[1, i], state[2, i], state[3, i]


@device
def save_generator(state: DeviceArray, generator: Generator) -> None:
    i = thread()
    state[0, i], state[1, i], state[2, i], state[3, i] = generator
