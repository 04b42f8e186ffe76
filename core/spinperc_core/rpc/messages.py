"""Conversions of the messages in common.proto."""

import numpy as np

from spinperc_core.blocks import Blocks
from spinperc_core.errors import InputError
from spinperc_core.models import find_model
from spinperc_core.models.base import Model
from spinperc_core.models.built_in import BUILT_IN
from spinperc_core.v1 import common_pb2, sampler_pb2


def blocks_to_message(blocks: Blocks) -> common_pb2.Blocks:
    sums = {name: {"values": values.tolist()} for name, values in blocks.sums.items()}
    return common_pb2.Blocks(counts=blocks.counts.tolist(), sums=sums)  # type: ignore[arg-type]


def blocks_from_message(message: common_pb2.Blocks) -> Blocks:
    # Sorted, because the order of a protobuf map differs from one process to the next.
    sums = {name: np.array(message.sums[name].values) for name in sorted(message.sums)}
    return Blocks(np.array(message.counts, np.int64), sums)


def model_to_request(model: Model, request: sampler_pb2.SampleRequest) -> None:
    """Built-in models have typed messages, in fields of their names."""
    if model.name not in BUILT_IN:
        energies = model.identity()["energies"]
        request.plugin.CopyFrom(
            sampler_pb2.Plugin(name=model.name, parameters=model.values, energies=energies)
        )
        return
    message = getattr(request, model.name)
    message.CopyFrom(type(message)(**model.values))


def model_from_request(request: sampler_pb2.SampleRequest) -> Model:
    name = request.WhichOneof("model")
    if name is None:
        raise InputError(f"model: give one of {', '.join(BUILT_IN)} or plugin")
    message = getattr(request, name)
    if name in BUILT_IN:
        return BUILT_IN[name](**{key: getattr(message, key) for key in BUILT_IN[name].domains()})
    kind = find_model(message.name)
    whole = {key for key, domain in kind.domains().items() if domain.whole}
    model = kind(**{k: round(v) if k in whole else v for k, v in message.parameters.items()})
    if message.energies not in ("", model.identity().get("energies")):
        raise InputError(f"the sampler has another version of the model {model.name!r}")
    return model
