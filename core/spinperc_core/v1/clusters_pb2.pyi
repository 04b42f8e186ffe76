from spinperc_core.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LabelRequest(_message.Message):
    __slots__ = ("dataset", "bond_probability", "subject", "mask", "neighbours")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    BOND_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    bond_probability: float
    subject: str
    mask: str
    neighbours: int
    def __init__(self, dataset: _Optional[str] = ..., bond_probability: _Optional[float] = ..., subject: _Optional[str] = ..., mask: _Optional[str] = ..., neighbours: _Optional[int] = ...) -> None: ...

class LabelResult(_message.Message):
    __slots__ = ("census", "masks", "observables", "size_distribution")
    CENSUS_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    OBSERVABLES_FIELD_NUMBER: _ClassVar[int]
    SIZE_DISTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    census: str
    masks: str
    observables: _common_pb2.Blocks
    size_distribution: _common_pb2.Blocks
    def __init__(self, census: _Optional[str] = ..., masks: _Optional[str] = ..., observables: _Optional[_Union[_common_pb2.Blocks, _Mapping]] = ..., size_distribution: _Optional[_Union[_common_pb2.Blocks, _Mapping]] = ...) -> None: ...

class LabelResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: LabelResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[LabelResult, _Mapping]] = ...) -> None: ...

class ReweightRequest(_message.Message):
    __slots__ = ("censuses", "subject", "temperatures", "parameter")
    CENSUSES_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURES_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_FIELD_NUMBER: _ClassVar[int]
    censuses: _containers.RepeatedCompositeFieldContainer[_common_pb2.Point]
    subject: str
    temperatures: _containers.RepeatedScalarFieldContainer[float]
    parameter: str
    def __init__(self, censuses: _Optional[_Iterable[_Union[_common_pb2.Point, _Mapping]]] = ..., subject: _Optional[str] = ..., temperatures: _Optional[_Iterable[float]] = ..., parameter: _Optional[str] = ...) -> None: ...

class ReweightResult(_message.Message):
    __slots__ = ("estimates",)
    class Estimate(_message.Message):
        __slots__ = ("temperature", "observables")
        TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
        OBSERVABLES_FIELD_NUMBER: _ClassVar[int]
        temperature: float
        observables: _common_pb2.Blocks
        def __init__(self, temperature: _Optional[float] = ..., observables: _Optional[_Union[_common_pb2.Blocks, _Mapping]] = ...) -> None: ...
    ESTIMATES_FIELD_NUMBER: _ClassVar[int]
    estimates: _containers.RepeatedCompositeFieldContainer[ReweightResult.Estimate]
    def __init__(self, estimates: _Optional[_Iterable[_Union[ReweightResult.Estimate, _Mapping]]] = ...) -> None: ...

class ReweightResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: ReweightResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[ReweightResult, _Mapping]] = ...) -> None: ...
