"""`spinperc.classify`."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinperc.local.running import endpoint_over_minio
from spinperc_core.errors import InputError, NotFoundError
from spinperc_core.lattice import Lattices, batched
from spinperc_core.settings import Settings, load_settings
from spinperc_core.store import open_store
from spinperc_dann.models import Library, pack_input

REQUEST_SITES = 16 << 20
REQUEST_SECONDS = 300


@dataclass(frozen=True, eq=False)
class Classification:
    """One value for each lattice, shape (count,). NaN where it is unlike the model's training."""

    probability: NDArray[np.float32]  # of the low-temperature phase, or the percolating one
    spread: NDArray[np.float32]  # its standard deviation over the ensemble's networks
    version: int  # of the model that answered
    study: str  # that trained it: its name, its id and its system


def classify(
    spins: ArrayLike | Lattices,
    model: str = "quick",
    version: int | None = None,
    mask: bool = False,
    *,
    dim: int | None = None,
) -> Classification:
    """The phase of each lattice of a batch, by the networks that the study named `model` trained.

    `spins` holds ±1, 0/1 or bool; with `mask`, it holds ready masks of the largest cluster. The
    endpoint at SPINPERC_DANN_ADDRESS answers if that is set. Otherwise a running
    `spinperc up --minio` is asked, and failing that the store is read.

    Shape (L, L, L) needs `dim`: 2 for L square lattices, or 3 for one cube.

    A lattice unlike those that the networks were trained on gets no phase: its values are NaN.
    """
    batch = batched(spins, dim)
    lattices = batch if isinstance(batch, Lattices) else pack_input(batch, mask)
    if len(lattices.values) > 2:
        raise InputError("a network takes masks, or spins of two states")
    settings = load_settings()
    if settings.dann_address:
        return _ask(settings.dann_address, settings, lattices, model, version, mask)
    if not settings.s3_endpoint and (address := endpoint_over_minio(settings)):
        with suppress(NotFoundError):  # the model may come from a plain `spinperc run`
            return _ask(address, settings, lattices, model, version, mask)
    library = _library(tuple(settings))
    library.version.cache_clear()
    served, study = library.version(model, version)
    probability, spread = library.model(served, lattices.geometry.shape).classify(lattices, mask)
    return Classification(probability.astype("f"), spread.astype("f"), served.version, study)


@lru_cache(1)
def _library(settings: tuple) -> Library:
    """Keeps the weights in memory from one call to the next, while the settings stay the same."""
    return Library(open_store())


def _ask(
    address: str, settings: Settings, lattices: Lattices, name: str, version: int | None, mask: bool
) -> Classification:
    import grpc
    from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc  # slow

    from spinperc_core.rpc.client import call_metadata, connect
    from spinperc_core.rpc.status import error_of

    step = max(1, REQUEST_SITES // lattices.sites)
    outputs: dict[str, list[float]] = {"probability": [], "spread": []}
    with connect(address, settings) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        for start in range(0, max(len(lattices), 1), step):
            batch = lattices[start : start + step].mask()
            tensor = {
                "dtype": "DT_BOOL",
                "tensor_shape": {"dim": [{"size": length} for length in batch.shape]},
                "tensor_content": batch.tobytes(),
            }
            request = predict_pb2.PredictRequest(
                model_spec={
                    "name": name,
                    "version": None if version is None else {"value": version},
                },
                inputs={"mask" if mask else "spins": tensor},
                output_filter=[*outputs, "study"],
            )
            try:
                reply = stub.Predict(request, REQUEST_SECONDS, call_metadata(settings))
            except grpc.RpcError as failure:
                raise error_of(failure, "dann") from None
            version = reply.model_spec.version.value  # all of the batch gets the same version
            for output, values in outputs.items():
                values.extend(reply.outputs[output].float_val)
    probability, spread = (np.array(values, np.float32) for values in outputs.values())
    study = reply.outputs["study"].string_val[0].decode()
    return Classification(probability, spread, reply.model_spec.version.value, study)
