from spinperc_core.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LabelledRanges(_message.Message):
    __slots__ = ("low", "high")
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    low: float
    high: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ("points", "seed", "input", "bond_probability", "ordered_at_high", "ranges", "members", "steps", "batch_size", "reversal", "masks_only", "search")
    POINTS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    BOND_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    ORDERED_AT_HIGH_FIELD_NUMBER: _ClassVar[int]
    RANGES_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    REVERSAL_FIELD_NUMBER: _ClassVar[int]
    MASKS_ONLY_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    points: _containers.RepeatedCompositeFieldContainer[_common_pb2.Point]
    seed: int
    input: str
    bond_probability: float
    ordered_at_high: bool
    ranges: LabelledRanges
    members: int
    steps: int
    batch_size: int
    reversal: float
    masks_only: bool
    search: str
    def __init__(self, points: _Optional[_Iterable[_Union[_common_pb2.Point, _Mapping]]] = ..., seed: _Optional[int] = ..., input: _Optional[str] = ..., bond_probability: _Optional[float] = ..., ordered_at_high: _Optional[bool] = ..., ranges: _Optional[_Union[LabelledRanges, _Mapping]] = ..., members: _Optional[int] = ..., steps: _Optional[int] = ..., batch_size: _Optional[int] = ..., reversal: _Optional[float] = ..., masks_only: _Optional[bool] = ..., search: _Optional[str] = ...) -> None: ...

class TrainResult(_message.Message):
    __slots__ = ("model", "reason", "ensemble", "alternatives", "without_adversary")
    class Evaluation(_message.Message):
        __slots__ = ("ranges", "outputs", "member_ranges", "choice")
        RANGES_FIELD_NUMBER: _ClassVar[int]
        OUTPUTS_FIELD_NUMBER: _ClassVar[int]
        MEMBER_RANGES_FIELD_NUMBER: _ClassVar[int]
        CHOICE_FIELD_NUMBER: _ClassVar[int]
        ranges: LabelledRanges
        outputs: _containers.RepeatedCompositeFieldContainer[_common_pb2.Blocks]
        member_ranges: _containers.RepeatedCompositeFieldContainer[LabelledRanges]
        choice: str
        def __init__(self, ranges: _Optional[_Union[LabelledRanges, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[_common_pb2.Blocks, _Mapping]]] = ..., member_ranges: _Optional[_Iterable[_Union[LabelledRanges, _Mapping]]] = ..., choice: _Optional[str] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    ENSEMBLE_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_ADVERSARY_FIELD_NUMBER: _ClassVar[int]
    model: str
    reason: str
    ensemble: TrainResult.Evaluation
    alternatives: _containers.RepeatedCompositeFieldContainer[TrainResult.Evaluation]
    without_adversary: TrainResult.Evaluation
    def __init__(self, model: _Optional[str] = ..., reason: _Optional[str] = ..., ensemble: _Optional[_Union[TrainResult.Evaluation, _Mapping]] = ..., alternatives: _Optional[_Iterable[_Union[TrainResult.Evaluation, _Mapping]]] = ..., without_adversary: _Optional[_Union[TrainResult.Evaluation, _Mapping]] = ...) -> None: ...

class TrainResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: TrainResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[TrainResult, _Mapping]] = ...) -> None: ...

class ConfuseRequest(_message.Message):
    __slots__ = ("points", "seed")
    POINTS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    points: _containers.RepeatedCompositeFieldContainer[_common_pb2.Point]
    seed: int
    def __init__(self, points: _Optional[_Iterable[_Union[_common_pb2.Point, _Mapping]]] = ..., seed: _Optional[int] = ...) -> None: ...

class ConfuseResult(_message.Message):
    __slots__ = ("dataset", "outputs")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    outputs: _containers.RepeatedCompositeFieldContainer[_common_pb2.Blocks]
    def __init__(self, dataset: _Optional[str] = ..., outputs: _Optional[_Iterable[_Union[_common_pb2.Blocks, _Mapping]]] = ...) -> None: ...

class ConfuseResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: ConfuseResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[ConfuseResult, _Mapping]] = ...) -> None: ...

class PublishRequest(_message.Message):
    __slots__ = ("name", "models")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    name: str
    models: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., models: _Optional[_Iterable[str]] = ...) -> None: ...

class PublishResult(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: int
    def __init__(self, version: _Optional[int] = ...) -> None: ...

class PublishResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: PublishResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[PublishResult, _Mapping]] = ...) -> None: ...
