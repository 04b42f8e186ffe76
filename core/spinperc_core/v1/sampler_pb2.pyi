from spinperc_core.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ising(_message.Message):
    __slots__ = ("temperature", "field")
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    temperature: float
    field: float
    def __init__(self, temperature: _Optional[float] = ..., field: _Optional[float] = ...) -> None: ...

class SitePercolation(_message.Message):
    __slots__ = ("probability",)
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    probability: float
    def __init__(self, probability: _Optional[float] = ...) -> None: ...

class Potts(_message.Message):
    __slots__ = ("temperature", "field", "q")
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    temperature: float
    field: float
    q: int
    def __init__(self, temperature: _Optional[float] = ..., field: _Optional[float] = ..., q: _Optional[int] = ...) -> None: ...

class BondPercolation(_message.Message):
    __slots__ = ("probability",)
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    probability: float
    def __init__(self, probability: _Optional[float] = ...) -> None: ...

class Plugin(_message.Message):
    __slots__ = ("name", "parameters", "energies")
    class ParametersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    ENERGIES_FIELD_NUMBER: _ClassVar[int]
    name: str
    parameters: _containers.ScalarMap[str, float]
    energies: str
    def __init__(self, name: _Optional[str] = ..., parameters: _Optional[_Mapping[str, float]] = ..., energies: _Optional[str] = ...) -> None: ...

class SampleRequest(_message.Message):
    __slots__ = ("ising", "site", "potts", "bond", "plugin", "size", "dim", "count", "seed", "algorithm", "device", "first", "transient", "lattice", "boundary", "aspect")
    ISING_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    POTTS_FIELD_NUMBER: _ClassVar[int]
    BOND_FIELD_NUMBER: _ClassVar[int]
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    TRANSIENT_FIELD_NUMBER: _ClassVar[int]
    LATTICE_FIELD_NUMBER: _ClassVar[int]
    BOUNDARY_FIELD_NUMBER: _ClassVar[int]
    ASPECT_FIELD_NUMBER: _ClassVar[int]
    ising: Ising
    site: SitePercolation
    potts: Potts
    bond: BondPercolation
    plugin: Plugin
    size: int
    dim: int
    count: int
    seed: int
    algorithm: str
    device: str
    first: int
    transient: bool
    lattice: str
    boundary: str
    aspect: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, ising: _Optional[_Union[Ising, _Mapping]] = ..., site: _Optional[_Union[SitePercolation, _Mapping]] = ..., potts: _Optional[_Union[Potts, _Mapping]] = ..., bond: _Optional[_Union[BondPercolation, _Mapping]] = ..., plugin: _Optional[_Union[Plugin, _Mapping]] = ..., size: _Optional[int] = ..., dim: _Optional[int] = ..., count: _Optional[int] = ..., seed: _Optional[int] = ..., algorithm: _Optional[str] = ..., device: _Optional[str] = ..., first: _Optional[int] = ..., transient: _Optional[bool] = ..., lattice: _Optional[str] = ..., boundary: _Optional[str] = ..., aspect: _Optional[_Iterable[float]] = ...) -> None: ...

class Diagnostics(_message.Message):
    __slots__ = ("device", "updates", "warmup", "spacing", "tau_steps", "tau_energy", "tau_magnetization")
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    UPDATES_FIELD_NUMBER: _ClassVar[int]
    WARMUP_FIELD_NUMBER: _ClassVar[int]
    SPACING_FIELD_NUMBER: _ClassVar[int]
    TAU_STEPS_FIELD_NUMBER: _ClassVar[int]
    TAU_ENERGY_FIELD_NUMBER: _ClassVar[int]
    TAU_MAGNETIZATION_FIELD_NUMBER: _ClassVar[int]
    device: str
    updates: str
    warmup: int
    spacing: int
    tau_steps: float
    tau_energy: float
    tau_magnetization: float
    def __init__(self, device: _Optional[str] = ..., updates: _Optional[str] = ..., warmup: _Optional[int] = ..., spacing: _Optional[int] = ..., tau_steps: _Optional[float] = ..., tau_energy: _Optional[float] = ..., tau_magnetization: _Optional[float] = ...) -> None: ...

class SampleResult(_message.Message):
    __slots__ = ("dataset", "diagnostics")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    diagnostics: Diagnostics
    def __init__(self, dataset: _Optional[str] = ..., diagnostics: _Optional[_Union[Diagnostics, _Mapping]] = ...) -> None: ...

class SampleResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: SampleResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[SampleResult, _Mapping]] = ...) -> None: ...

class OfferRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[SampleRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[SampleRequest, _Mapping]]] = ...) -> None: ...

class OfferResult(_message.Message):
    __slots__ = ("taken",)
    TAKEN_FIELD_NUMBER: _ClassVar[int]
    taken: int
    def __init__(self, taken: _Optional[int] = ...) -> None: ...

class OfferResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: OfferResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[OfferResult, _Mapping]] = ...) -> None: ...

class MeasureRequest(_message.Message):
    __slots__ = ("lattices", "bond_probability", "subject", "neighbours", "only_wrapping")
    LATTICES_FIELD_NUMBER: _ClassVar[int]
    BOND_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    ONLY_WRAPPING_FIELD_NUMBER: _ClassVar[int]
    lattices: SampleRequest
    bond_probability: float
    subject: str
    neighbours: int
    only_wrapping: bool
    def __init__(self, lattices: _Optional[_Union[SampleRequest, _Mapping]] = ..., bond_probability: _Optional[float] = ..., subject: _Optional[str] = ..., neighbours: _Optional[int] = ..., only_wrapping: _Optional[bool] = ...) -> None: ...

class MeasureResult(_message.Message):
    __slots__ = ("dataset", "observables", "size_distribution", "diagnostics")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    OBSERVABLES_FIELD_NUMBER: _ClassVar[int]
    SIZE_DISTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    observables: _common_pb2.Blocks
    size_distribution: _common_pb2.Blocks
    diagnostics: Diagnostics
    def __init__(self, dataset: _Optional[str] = ..., observables: _Optional[_Union[_common_pb2.Blocks, _Mapping]] = ..., size_distribution: _Optional[_Union[_common_pb2.Blocks, _Mapping]] = ..., diagnostics: _Optional[_Union[Diagnostics, _Mapping]] = ...) -> None: ...

class MeasureResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: _common_pb2.Progress
    result: MeasureResult
    def __init__(self, progress: _Optional[_Union[_common_pb2.Progress, _Mapping]] = ..., result: _Optional[_Union[MeasureResult, _Mapping]] = ...) -> None: ...
