from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Refusal(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NONE: _ClassVar[Refusal]
    OTHER_PROTOCOL: _ClassVar[Refusal]
    MALFORMED: _ClassVar[Refusal]
    AWAITING_APPROVAL: _ClassVar[Refusal]
    REVOKED: _ClassVar[Refusal]
    WRONG_ROSTER: _ClassVar[Refusal]
    OUTSIDE_PLAN: _ClassVar[Refusal]
    POLICY_EXPIRED: _ClassVar[Refusal]
    POLICY_UNREADABLE: _ClassVar[Refusal]
    NOISE_REQUIRED: _ClassVar[Refusal]
    EXACT_HINGE_FORBIDDEN: _ClassVar[Refusal]
    COX_GRADIENTS_FORBIDDEN: _ClassVar[Refusal]
    COHORT_TOO_SMALL: _ClassVar[Refusal]
    COHORT_UNREADABLE: _ClassVar[Refusal]
    NO_COMPARABLE_PAIR: _ClassVar[Refusal]
    STRATA_UNUSABLE: _ClassVar[Refusal]
    UNIVERSE_CHANGED: _ClassVar[Refusal]
    UNIVERSE_UNUSABLE: _ClassVar[Refusal]
    DATA_CHANGED: _ClassVar[Refusal]
    WEIGHTS_TOO_LARGE: _ClassVar[Refusal]
    BUDGET_EXHAUSTED: _ClassVar[Refusal]
    SUM_OVERFLOW: _ClassVar[Refusal]
    SITE_FAULT: _ClassVar[Refusal]
    QUESTION_CHANGED: _ClassVar[Refusal]
    ALLOWANCE_SPENT: _ClassVar[Refusal]

class Loss(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HINGE: _ClassVar[Loss]
    COX: _ClassVar[Loss]
NONE: Refusal
OTHER_PROTOCOL: Refusal
MALFORMED: Refusal
AWAITING_APPROVAL: Refusal
REVOKED: Refusal
WRONG_ROSTER: Refusal
OUTSIDE_PLAN: Refusal
POLICY_EXPIRED: Refusal
POLICY_UNREADABLE: Refusal
NOISE_REQUIRED: Refusal
EXACT_HINGE_FORBIDDEN: Refusal
COX_GRADIENTS_FORBIDDEN: Refusal
COHORT_TOO_SMALL: Refusal
COHORT_UNREADABLE: Refusal
NO_COMPARABLE_PAIR: Refusal
STRATA_UNUSABLE: Refusal
UNIVERSE_CHANGED: Refusal
UNIVERSE_UNUSABLE: Refusal
DATA_CHANGED: Refusal
WEIGHTS_TOO_LARGE: Refusal
BUDGET_EXHAUSTED: Refusal
SUM_OVERFLOW: Refusal
SITE_FAULT: Refusal
QUESTION_CHANGED: Refusal
ALLOWANCE_SPENT: Refusal
HINGE: Loss
COX: Loss

class Request(_message.Message):
    __slots__ = ("protocol", "study", "run", "questions")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    study: str
    run: str
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    def __init__(self, protocol: _Optional[int] = ..., study: _Optional[str] = ..., run: _Optional[str] = ..., questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("protocol", "request", "refusal", "answers")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    request: bytes
    refusal: Refusal
    answers: _containers.RepeatedCompositeFieldContainer[Answer]
    def __init__(self, protocol: _Optional[int] = ..., request: _Optional[bytes] = ..., refusal: _Optional[_Union[Refusal, str]] = ..., answers: _Optional[_Iterable[_Union[Answer, _Mapping]]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("cohorts", "propose", "universe", "screen", "gradients", "held_out", "cox_screen", "evaluate")
    COHORTS_FIELD_NUMBER: _ClassVar[int]
    PROPOSE_FIELD_NUMBER: _ClassVar[int]
    UNIVERSE_FIELD_NUMBER: _ClassVar[int]
    SCREEN_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    COX_SCREEN_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    cohorts: _containers.RepeatedScalarFieldContainer[str]
    propose: Propose
    universe: Universe
    screen: Screen
    gradients: Gradients
    held_out: HeldOut
    cox_screen: CoxScreen
    evaluate: Evaluate
    def __init__(self, cohorts: _Optional[_Iterable[str]] = ..., propose: _Optional[_Union[Propose, _Mapping]] = ..., universe: _Optional[_Union[Universe, _Mapping]] = ..., screen: _Optional[_Union[Screen, _Mapping]] = ..., gradients: _Optional[_Union[Gradients, _Mapping]] = ..., held_out: _Optional[_Union[HeldOut, _Mapping]] = ..., cox_screen: _Optional[_Union[CoxScreen, _Mapping]] = ..., evaluate: _Optional[_Union[Evaluate, _Mapping]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("summary", "sum", "evaluation", "stability", "score_agreement")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    SUM_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    STABILITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    summary: Summary
    sum: bytes
    evaluation: Evaluation
    stability: Curve
    score_agreement: Curve
    def __init__(self, summary: _Optional[_Union[Summary, _Mapping]] = ..., sum: _Optional[bytes] = ..., evaluation: _Optional[_Union[Evaluation, _Mapping]] = ..., stability: _Optional[_Union[Curve, _Mapping]] = ..., score_agreement: _Optional[_Union[Curve, _Mapping]] = ...) -> None: ...

class Propose(_message.Message):
    __slots__ = ("study",)
    STUDY_FIELD_NUMBER: _ClassVar[int]
    study: str
    def __init__(self, study: _Optional[str] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("genes", "patients", "events", "events_at_least", "value_kind", "time_unit", "left_out", "folds", "events_estimated")
    class LeftOutEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    GENES_FIELD_NUMBER: _ClassVar[int]
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_AT_LEAST_FIELD_NUMBER: _ClassVar[int]
    VALUE_KIND_FIELD_NUMBER: _ClassVar[int]
    TIME_UNIT_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_ESTIMATED_FIELD_NUMBER: _ClassVar[int]
    genes: _containers.RepeatedScalarFieldContainer[str]
    patients: int
    events: int
    events_at_least: bool
    value_kind: str
    time_unit: str
    left_out: _containers.ScalarMap[str, int]
    folds: int
    events_estimated: bool
    def __init__(self, genes: _Optional[_Iterable[str]] = ..., patients: _Optional[int] = ..., events: _Optional[int] = ..., events_at_least: _Optional[bool] = ..., value_kind: _Optional[str] = ..., time_unit: _Optional[str] = ..., left_out: _Optional[_Mapping[str, int]] = ..., folds: _Optional[int] = ..., events_estimated: _Optional[bool] = ...) -> None: ...

class Universe(_message.Message):
    __slots__ = ("genes", "partial")
    GENES_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    genes: _containers.RepeatedScalarFieldContainer[str]
    partial: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, genes: _Optional[_Iterable[str]] = ..., partial: _Optional[_Iterable[int]] = ...) -> None: ...

class Screen(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CoxScreen(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Models(_message.Message):
    __slots__ = ("loss", "genes", "folds", "weights")
    LOSS_FIELD_NUMBER: _ClassVar[int]
    GENES_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    loss: Loss
    genes: _containers.RepeatedScalarFieldContainer[int]
    folds: _containers.RepeatedScalarFieldContainer[int]
    weights: bytes
    def __init__(self, loss: _Optional[_Union[Loss, str]] = ..., genes: _Optional[_Iterable[int]] = ..., folds: _Optional[_Iterable[int]] = ..., weights: _Optional[bytes] = ...) -> None: ...

class Gradients(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: Models
    def __init__(self, models: _Optional[_Union[Models, _Mapping]] = ...) -> None: ...

class HeldOut(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: Models
    def __init__(self, models: _Optional[_Union[Models, _Mapping]] = ...) -> None: ...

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

class Curve(_message.Message):
    __slots__ = ("depths", "values")
    DEPTHS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    depths: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, depths: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...
