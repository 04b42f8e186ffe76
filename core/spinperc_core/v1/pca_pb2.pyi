from spinperc_core.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DecomposeRequest(_message.Message):
    __slots__ = ("fit", "transform", "components", "solver")
    FIT_FIELD_NUMBER: _ClassVar[int]
    TRANSFORM_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    fit: _containers.RepeatedScalarFieldContainer[str]
    transform: _containers.RepeatedScalarFieldContainer[str]
    components: int
    solver: str
    def __init__(self, fit: _Optional[_Iterable[str]] = ..., transform: _Optional[_Iterable[str]] = ..., components: _Optional[int] = ..., solver: _Optional[str] = ...) -> None: ...

class DecomposeResult(_message.Message):
    __slots__ = ("model", "explained_variance_ratio", "projections")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    EXPLAINED_VARIANCE_RATIO_FIELD_NUMBER: _ClassVar[int]
    PROJECTIONS_FIELD_NUMBER: _ClassVar[int]
    model: str
    explained_variance_ratio: _containers.RepeatedScalarFieldContainer[float]
    projections: _containers.RepeatedCompositeFieldContainer[_common_pb2.Blocks]
    def __init__(self, model: _Optional[str] = ..., explained_variance_ratio: _Optional[_Iterable[float]] = ..., projections: _Optional[_Iterable[_Union[_common_pb2.Blocks, _Mapping]]] = ...) -> None: ...

class DecomposeResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: DecomposeResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[DecomposeResult, _Mapping]] = ...) -> None: ...
