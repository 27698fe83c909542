from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Evaluate(_message.Message):
    __slots__ = ("scorers", "random_signatures", "random_weights")
    SCORERS_FIELD_NUMBER: _ClassVar[int]
    RANDOM_SIGNATURES_FIELD_NUMBER: _ClassVar[int]
    RANDOM_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    scorers: _containers.RepeatedCompositeFieldContainer[Scorer]
    random_signatures: bool
    random_weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, scorers: _Optional[_Iterable[_Union[Scorer, _Mapping]]] = ..., random_signatures: _Optional[bool] = ..., random_weights: _Optional[_Iterable[float]] = ...) -> None: ...

class Scorer(_message.Message):
    __slots__ = ("method", "form", "positions", "names", "weights")
    class Form(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        RANKS: _ClassVar[Scorer.Form]
        STANDARDISED: _ClassVar[Scorer.Form]
        VALUES: _ClassVar[Scorer.Form]
        CENTROID: _ClassVar[Scorer.Form]
    RANKS: Scorer.Form
    STANDARDISED: Scorer.Form
    VALUES: Scorer.Form
    CENTROID: Scorer.Form
    METHOD_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    method: str
    form: Scorer.Form
    positions: _containers.RepeatedScalarFieldContainer[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, method: _Optional[str] = ..., form: _Optional[_Union[Scorer.Form, str]] = ..., positions: _Optional[_Iterable[int]] = ..., names: _Optional[_Iterable[str]] = ..., weights: _Optional[_Iterable[float]] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("patients", "events", "events_at_least", "performances", "random", "horizon", "time_unit", "adjustment", "risk_groups", "proportional_hazards_p")
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_AT_LEAST_FIELD_NUMBER: _ClassVar[int]
    PERFORMANCES_FIELD_NUMBER: _ClassVar[int]
    RANDOM_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    TIME_UNIT_FIELD_NUMBER: _ClassVar[int]
    ADJUSTMENT_FIELD_NUMBER: _ClassVar[int]
    RISK_GROUPS_FIELD_NUMBER: _ClassVar[int]
    PROPORTIONAL_HAZARDS_P_FIELD_NUMBER: _ClassVar[int]
    patients: int
    events: int
    events_at_least: bool
    performances: _containers.RepeatedCompositeFieldContainer[Performance]
    random: RandomPerformance
    horizon: float
    time_unit: str
    adjustment: Adjustment
    risk_groups: _containers.RepeatedCompositeFieldContainer[RiskGroup]
    proportional_hazards_p: float
    def __init__(self, patients: _Optional[int] = ..., events: _Optional[int] = ..., events_at_least: _Optional[bool] = ..., performances: _Optional[_Iterable[_Union[Performance, _Mapping]]] = ..., random: _Optional[_Union[RandomPerformance, _Mapping]] = ..., horizon: _Optional[float] = ..., time_unit: _Optional[str] = ..., adjustment: _Optional[_Union[Adjustment, _Mapping]] = ..., risk_groups: _Optional[_Iterable[_Union[RiskGroup, _Mapping]]] = ..., proportional_hazards_p: _Optional[float] = ...) -> None: ...

class Performance(_message.Message):
    __slots__ = ("method", "genes", "genes_found", "c_index", "c_index_se", "difference_se", "uno_c", "log_hazard_ratio", "log_hazard_ratio_se")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    GENES_FIELD_NUMBER: _ClassVar[int]
    GENES_FOUND_FIELD_NUMBER: _ClassVar[int]
    C_INDEX_FIELD_NUMBER: _ClassVar[int]
    C_INDEX_SE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_SE_FIELD_NUMBER: _ClassVar[int]
    UNO_C_FIELD_NUMBER: _ClassVar[int]
    LOG_HAZARD_RATIO_FIELD_NUMBER: _ClassVar[int]
    LOG_HAZARD_RATIO_SE_FIELD_NUMBER: _ClassVar[int]
    method: str
    genes: int
    genes_found: int
    c_index: float
    c_index_se: float
    difference_se: float
    uno_c: float
    log_hazard_ratio: float
    log_hazard_ratio_se: float
    def __init__(self, method: _Optional[str] = ..., genes: _Optional[int] = ..., genes_found: _Optional[int] = ..., c_index: _Optional[float] = ..., c_index_se: _Optional[float] = ..., difference_se: _Optional[float] = ..., uno_c: _Optional[float] = ..., log_hazard_ratio: _Optional[float] = ..., log_hazard_ratio_se: _Optional[float] = ...) -> None: ...

class RandomPerformance(_message.Message):
    __slots__ = ("quantiles", "c_index_se", "difference_se")
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    C_INDEX_SE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_SE_FIELD_NUMBER: _ClassVar[int]
    quantiles: _containers.RepeatedScalarFieldContainer[float]
    c_index_se: float
    difference_se: float
    def __init__(self, quantiles: _Optional[_Iterable[float]] = ..., c_index_se: _Optional[float] = ..., difference_se: _Optional[float] = ...) -> None: ...

class Adjustment(_message.Message):
    __slots__ = ("lacking", "patients", "patients_at_least", "log_hazard_ratio", "log_hazard_ratio_se", "covariates_c_index", "combined_c_index", "gain_se", "proportional_hazards_p")
    LACKING_FIELD_NUMBER: _ClassVar[int]
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    PATIENTS_AT_LEAST_FIELD_NUMBER: _ClassVar[int]
    LOG_HAZARD_RATIO_FIELD_NUMBER: _ClassVar[int]
    LOG_HAZARD_RATIO_SE_FIELD_NUMBER: _ClassVar[int]
    COVARIATES_C_INDEX_FIELD_NUMBER: _ClassVar[int]
    COMBINED_C_INDEX_FIELD_NUMBER: _ClassVar[int]
    GAIN_SE_FIELD_NUMBER: _ClassVar[int]
    PROPORTIONAL_HAZARDS_P_FIELD_NUMBER: _ClassVar[int]
    lacking: _containers.RepeatedScalarFieldContainer[str]
    patients: int
    patients_at_least: bool
    log_hazard_ratio: float
    log_hazard_ratio_se: float
    covariates_c_index: float
    combined_c_index: float
    gain_se: float
    proportional_hazards_p: float
    def __init__(self, lacking: _Optional[_Iterable[str]] = ..., patients: _Optional[int] = ..., patients_at_least: _Optional[bool] = ..., log_hazard_ratio: _Optional[float] = ..., log_hazard_ratio_se: _Optional[float] = ..., covariates_c_index: _Optional[float] = ..., combined_c_index: _Optional[float] = ..., gain_se: _Optional[float] = ..., proportional_hazards_p: _Optional[float] = ...) -> None: ...

class RiskGroup(_message.Message):
    __slots__ = ("patients", "times", "survival", "at_risk")
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    SURVIVAL_FIELD_NUMBER: _ClassVar[int]
    AT_RISK_FIELD_NUMBER: _ClassVar[int]
    patients: int
    times: _containers.RepeatedScalarFieldContainer[float]
    survival: _containers.RepeatedScalarFieldContainer[float]
    at_risk: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, patients: _Optional[int] = ..., times: _Optional[_Iterable[float]] = ..., survival: _Optional[_Iterable[float]] = ..., at_risk: _Optional[_Iterable[int]] = ...) -> None: ...
