"""The DANN service: training, publishing, and TensorFlow Serving's API on the same port."""

from collections.abc import Sequence
from typing import Any

import grpc
import numpy as np

from spinperc_core.blocks import Blocks
from spinperc_core.rpc.messages import blocks_to_message
from spinperc_core.rpc.streaming import streaming
from spinperc_core.store import Store
from spinperc_core.threads import Progress
from spinperc_core.v1 import common_pb2, dann_pb2, dann_pb2_grpc
from spinperc_dann.confusion import confuse
from spinperc_dann.ensemble import Evaluation, evaluations, train_ensemble
from spinperc_dann.learner import Recipe
from spinperc_dann.models import Library
from spinperc_dann.ranges import Ranges, mean_ranges
from spinperc_dann.registry import publish_version
from spinperc_dann.scan import Scan, open_scan
from spinperc_dann.serving import register_serving


class Dann(dann_pb2_grpc.DannServicer):
    def __init__(self, library: Library) -> None:
        self.library, self.store = library, library.store

    @streaming(dann_pb2.TrainResponse)
    def Train(self, request: dann_pb2.TrainRequest, progress: Progress) -> dann_pb2.TrainResult:
        recipe = _recipe(request)
        scan = open_scan(self.store, [(point.control, point.dataset) for point in request.points])
        model = train_ensemble(scan, recipe, progress)
        if "reason" in model.notes:
            return dann_pb2.TrainResult(reason=model.notes["reason"])

        def message(evaluation: Evaluation) -> dann_pb2.TrainResult.Evaluation:
            return dann_pb2.TrainResult.Evaluation(
                ranges=_ranges_message(mean_ranges(evaluation.ranges)),
                outputs=_in_order_of(request.points, scan, evaluation.outputs),
                member_ranges=map(_ranges_message, evaluation.ranges),
                choice=evaluation.choice,
            )

        ensemble, control, *alternatives = map(message, evaluations(scan, model))
        return dann_pb2.TrainResult(
            model=model.key, ensemble=ensemble, alternatives=alternatives, without_adversary=control
        )

    @streaming(dann_pb2.ConfuseResponse)
    def Confuse(
        self, request: dann_pb2.ConfuseRequest, progress: Progress
    ) -> dann_pb2.ConfuseResult:
        scan = open_scan(self.store, [(point.control, point.dataset) for point in request.points])
        key, outputs = confuse(scan, request.seed, progress)
        return dann_pb2.ConfuseResult(
            dataset=key, outputs=_in_order_of(request.points, scan, outputs)
        )

    @streaming(dann_pb2.PublishResponse)
    def Publish(
        self, request: dann_pb2.PublishRequest, progress: Progress
    ) -> dann_pb2.PublishResult:
        served = publish_version(self.store, request.name, list(request.models))
        self.library.version.cache_clear()
        return dann_pb2.PublishResult(version=served.version)


def _in_order_of(
    points: Sequence[common_pb2.Point], scan: Scan, ascending: list[Blocks]
) -> list[common_pb2.Blocks]:
    places = np.searchsorted(scan.controls, [point.control for point in points])
    return [blocks_to_message(ascending[place]) for place in places]


def _ranges_message(ranges: Ranges) -> dann_pb2.LabelledRanges:
    return dann_pb2.LabelledRanges(low=ranges.low, high=ranges.high)


def _recipe(request: dann_pb2.TrainRequest) -> Recipe:
    """Fields that are unset, or 0, keep their defaults."""
    given: dict[str, Any] = {field.name: value for field, value in request.ListFields()}
    given.pop("points", None)
    if "ranges" in given:
        given["ranges"] = Ranges(request.ranges.low, request.ranges.high)
    return Recipe(**given)


def register(server: grpc.Server, store: Store) -> list[str]:
    library = Library(store)
    dann_pb2_grpc.add_DannServicer_to_server(Dann(library), server)
    own = dann_pb2.DESCRIPTOR.services_by_name["Dann"].full_name
    return [own, *register_serving(server, library)]
