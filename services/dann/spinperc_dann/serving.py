"""TensorFlow Serving's PredictionService and ModelService, for the published models."""

from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from spinperc_core.errors import InputError
from spinperc_dann.models import Library
from spinperc_dann.registry import Version, version_keys
from spinperc_dann.tensors import lattices_of

SIGNATURE = "serving_default"
MASK_SIGNATURE = "mask"  # the same, for clients that send every input that a signature lists
INPUTS = {SIGNATURE: "spins", MASK_SIGNATURE: "mask"}
OUTPUTS = {
    "probabilities": ("DT_FLOAT", (-1, 2)),
    "probability": ("DT_FLOAT", (-1,)),
    "spread": ("DT_FLOAT", (-1,)),
    "study": ("DT_STRING", ()),
}


def _served(library: Library, spec: Any) -> tuple[Version, str]:
    if spec.version_label:
        raise InputError("versions have numbers, not labels; give a number, or none for the latest")
    return library.version(spec.name, spec.version.value if spec.HasField("version") else None)


def _stamp(spec: Any, served: Version) -> None:
    spec.name, spec.version.value = served.name, served.version


class Prediction(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, library: Library) -> None:
        self.library = library

    def Predict(self, request: Any, context: Any) -> Any:
        served, study = _served(self.library, request.model_spec)
        signature = request.model_spec.signature_name or SIGNATURE
        if signature not in INPUTS:
            raise InputError(f"the signatures are {', '.join(INPUTS)}, not {signature[:80]!r}")
        names = list(request.inputs)
        if names not in (["mask"], [INPUTS[signature]]):
            raise InputError(f"give one input, 'spins' or 'mask', not {names}")
        if unknown := set(request.output_filter) - OUTPUTS.keys():
            raise InputError(f"the outputs are {', '.join(OUTPUTS)}, not {sorted(unknown)}")

        mask = names == ["mask"]
        lattices = lattices_of(request.inputs[names[0]], served, mask)
        model = self.library.model(served, lattices.geometry.shape)
        probability, spread = model.classify(lattices, mask)
        both = np.stack([1 - probability, probability], axis=1)
        outputs = {"probabilities": both, "probability": probability, "spread": spread}

        response = predict_pb2.PredictResponse(model_spec={"signature_name": signature})
        _stamp(response.model_spec, served)
        for name in set(request.output_filter or OUTPUTS):
            tensor = response.outputs[name]  # typed values, as TensorFlow Serving's own replies
            tensor.dtype = OUTPUTS[name][0]
            if name == "study":
                tensor.string_val.append(study.encode())
                continue
            for length in outputs[name].shape:
                tensor.tensor_shape.dim.add(size=length)
            tensor.float_val.extend(outputs[name].ravel().tolist())
        return response

    def GetModelMetadata(self, request: Any, context: Any) -> Any:
        served, _ = _served(self.library, request.model_spec)
        if set(request.metadata_field) != {"signature_def"}:
            raise InputError("metadata_field must be 'signature_def'")

        def described(name: str, dtype: str, shape: tuple[int, ...]) -> dict[str, Any]:
            axes = {"dim": [{"size": length} for length in shape]}
            return {"name": f"{name}:0", "dtype": dtype, "tensor_shape": axes}

        sides = served.shapes[0] if len(served.shapes) == 1 else (-1,) * served.dim
        signatures = {
            signature: {
                "inputs": {name: described(name, "DT_FLOAT", (-1, *sides))},
                "outputs": {each: described(each, *form) for each, form in OUTPUTS.items()},
                "method_name": tf.saved_model.PREDICT_METHOD_NAME,
            }
            for signature, name in INPUTS.items()
        }
        response = get_model_metadata_pb2.GetModelMetadataResponse()
        _stamp(response.model_spec, served)
        definitions = get_model_metadata_pb2.SignatureDefMap(signature_def=signatures)
        response.metadata["signature_def"].Pack(definitions)
        return response


class Status(model_service_pb2_grpc.ModelServiceServicer):
    def __init__(self, library: Library) -> None:
        self.library = library

    def GetModelStatus(self, request: Any, context: Any) -> Any:
        spec = request.model_spec
        if spec.WhichOneof("version_choice"):
            versions = [_served(self.library, spec)[0].version]
        else:
            versions = sorted(version_keys(self.library.store, spec.name), reverse=True)
        statuses = [{"version": each, "state": "AVAILABLE", "status": {}} for each in versions]
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=statuses)


def register_serving(server: grpc.Server, library: Library) -> list[str]:
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Prediction(library), server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(Status(library), server)
    return ["tensorflow.serving.PredictionService", "tensorflow.serving.ModelService"]
