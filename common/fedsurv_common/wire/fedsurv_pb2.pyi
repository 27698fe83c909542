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
    OUT_OF_MEMORY: _ClassVar[Refusal]
    EPSILON_REQUIRED: _ClassVar[Refusal]
    EPSILON_SPENT: _ClassVar[Refusal]
    STUDY_SPENT: _ClassVar[Refusal]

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
OUT_OF_MEMORY: Refusal
EPSILON_REQUIRED: Refusal
EPSILON_SPENT: Refusal
STUDY_SPENT: Refusal
HINGE: Loss
COX: Loss

class Request(_message.Message):
    __slots__ = ("protocol", "study", "run", "questions", "result")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    study: str
    run: str
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    result: Result
    def __init__(self, protocol: _Optional[int] = ..., study: _Optional[str] = ..., run: _Optional[str] = ..., questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ..., result: _Optional[_Union[Result, _Mapping]] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("signature", "report")
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    signature: bytes
    report: bytes
    def __init__(self, signature: _Optional[bytes] = ..., report: _Optional[bytes] = ...) -> None: ...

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
    __slots__ = ("cohorts", "propose", "universe", "screen", "gradients", "held_out", "cox_screen", "evaluate", "describe", "likelihood", "assess", "levels", "anchor_levels", "private_sum")
    COHORTS_FIELD_NUMBER: _ClassVar[int]
    PROPOSE_FIELD_NUMBER: _ClassVar[int]
    UNIVERSE_FIELD_NUMBER: _ClassVar[int]
    SCREEN_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    COX_SCREEN_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    LIKELIHOOD_FIELD_NUMBER: _ClassVar[int]
    ASSESS_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_LEVELS_FIELD_NUMBER: _ClassVar[int]
    PRIVATE_SUM_FIELD_NUMBER: _ClassVar[int]
    cohorts: _containers.RepeatedScalarFieldContainer[str]
    propose: Propose
    universe: Universe
    screen: Screen
    gradients: Gradients
    held_out: HeldOut
    cox_screen: CoxScreen
    evaluate: Evaluate
    describe: Describe
    likelihood: Likelihood
    assess: Assess
    levels: Levels
    anchor_levels: Levels
    private_sum: PrivateSum
    def __init__(self, cohorts: _Optional[_Iterable[str]] = ..., propose: _Optional[_Union[Propose, _Mapping]] = ..., universe: _Optional[_Union[Universe, _Mapping]] = ..., screen: _Optional[_Union[Screen, _Mapping]] = ..., gradients: _Optional[_Union[Gradients, _Mapping]] = ..., held_out: _Optional[_Union[HeldOut, _Mapping]] = ..., cox_screen: _Optional[_Union[CoxScreen, _Mapping]] = ..., evaluate: _Optional[_Union[Evaluate, _Mapping]] = ..., describe: _Optional[_Union[Describe, _Mapping]] = ..., likelihood: _Optional[_Union[Likelihood, _Mapping]] = ..., assess: _Optional[_Union[Assess, _Mapping]] = ..., levels: _Optional[_Union[Levels, _Mapping]] = ..., anchor_levels: _Optional[_Union[Levels, _Mapping]] = ..., private_sum: _Optional[_Union[PrivateSum, _Mapping]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("summary", "sum", "evaluation", "characteristics", "expansions", "assessment", "stability", "score_agreement")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    SUM_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    CHARACTERISTICS_FIELD_NUMBER: _ClassVar[int]
    EXPANSIONS_FIELD_NUMBER: _ClassVar[int]
    ASSESSMENT_FIELD_NUMBER: _ClassVar[int]
    STABILITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    summary: Summary
    sum: bytes
    evaluation: Evaluation
    characteristics: Characteristics
    expansions: Expansions
    assessment: Assessment
    stability: Curve
    score_agreement: Curve
    def __init__(self, summary: _Optional[_Union[Summary, _Mapping]] = ..., sum: _Optional[bytes] = ..., evaluation: _Optional[_Union[Evaluation, _Mapping]] = ..., characteristics: _Optional[_Union[Characteristics, _Mapping]] = ..., expansions: _Optional[_Union[Expansions, _Mapping]] = ..., assessment: _Optional[_Union[Assessment, _Mapping]] = ..., stability: _Optional[_Union[Curve, _Mapping]] = ..., score_agreement: _Optional[_Union[Curve, _Mapping]] = ...) -> None: ...

class Propose(_message.Message):
    __slots__ = ("study",)
    STUDY_FIELD_NUMBER: _ClassVar[int]
    study: str
    def __init__(self, study: _Optional[str] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("genes", "patients", "events", "events_at_least", "value_kind", "time_unit", "left_out", "folds", "events_estimated", "absent_covariates", "outcome_covariates")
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
    ABSENT_COVARIATES_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_COVARIATES_FIELD_NUMBER: _ClassVar[int]
    genes: _containers.RepeatedScalarFieldContainer[str]
    patients: int
    events: int
    events_at_least: bool
    value_kind: str
    time_unit: str
    left_out: _containers.ScalarMap[str, int]
    folds: int
    events_estimated: bool
    absent_covariates: _containers.RepeatedScalarFieldContainer[str]
    outcome_covariates: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, genes: _Optional[_Iterable[str]] = ..., patients: _Optional[int] = ..., events: _Optional[int] = ..., events_at_least: _Optional[bool] = ..., value_kind: _Optional[str] = ..., time_unit: _Optional[str] = ..., left_out: _Optional[_Mapping[str, int]] = ..., folds: _Optional[int] = ..., events_estimated: _Optional[bool] = ..., absent_covariates: _Optional[_Iterable[str]] = ..., outcome_covariates: _Optional[_Iterable[str]] = ...) -> None: ...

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

class Levels(_message.Message):
    __slots__ = ("genes",)
    GENES_FIELD_NUMBER: _ClassVar[int]
    genes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, genes: _Optional[_Iterable[int]] = ...) -> None: ...

class Models(_message.Message):
    __slots__ = ("loss", "genes", "folds", "weights", "among_themselves", "weighted_by_level")
    LOSS_FIELD_NUMBER: _ClassVar[int]
    GENES_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    AMONG_THEMSELVES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTED_BY_LEVEL_FIELD_NUMBER: _ClassVar[int]
    loss: Loss
    genes: _containers.RepeatedScalarFieldContainer[int]
    folds: _containers.RepeatedScalarFieldContainer[int]
    weights: bytes
    among_themselves: bool
    weighted_by_level: bool
    def __init__(self, loss: _Optional[_Union[Loss, str]] = ..., genes: _Optional[_Iterable[int]] = ..., folds: _Optional[_Iterable[int]] = ..., weights: _Optional[bytes] = ..., among_themselves: _Optional[bool] = ..., weighted_by_level: _Optional[bool] = ...) -> None: ...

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
        PANEL: _ClassVar[Scorer.Form]
    RANKS: Scorer.Form
    STANDARDISED: Scorer.Form
    VALUES: Scorer.Form
    CENTROID: Scorer.Form
    PANEL: Scorer.Form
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
    __slots__ = ("quantiles", "c_index_se", "difference_se", "follows_score")
    QUANTILES_FIELD_NUMBER: _ClassVar[int]
    C_INDEX_SE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_SE_FIELD_NUMBER: _ClassVar[int]
    FOLLOWS_SCORE_FIELD_NUMBER: _ClassVar[int]
    quantiles: _containers.RepeatedScalarFieldContainer[float]
    c_index_se: float
    difference_se: float
    follows_score: bool
    def __init__(self, quantiles: _Optional[_Iterable[float]] = ..., c_index_se: _Optional[float] = ..., difference_se: _Optional[float] = ..., follows_score: _Optional[bool] = ...) -> None: ...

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
    __slots__ = ("patients", "times", "survival", "at_risk", "life_table")
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    SURVIVAL_FIELD_NUMBER: _ClassVar[int]
    AT_RISK_FIELD_NUMBER: _ClassVar[int]
    LIFE_TABLE_FIELD_NUMBER: _ClassVar[int]
    patients: int
    times: _containers.RepeatedScalarFieldContainer[float]
    survival: _containers.RepeatedScalarFieldContainer[float]
    at_risk: _containers.RepeatedScalarFieldContainer[int]
    life_table: LifeTable
    def __init__(self, patients: _Optional[int] = ..., times: _Optional[_Iterable[float]] = ..., survival: _Optional[_Iterable[float]] = ..., at_risk: _Optional[_Iterable[int]] = ..., life_table: _Optional[_Union[LifeTable, _Mapping]] = ...) -> None: ...

class LifeTable(_message.Message):
    __slots__ = ("times", "at_risk", "events", "rounded_to")
    TIMES_FIELD_NUMBER: _ClassVar[int]
    AT_RISK_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    ROUNDED_TO_FIELD_NUMBER: _ClassVar[int]
    times: _containers.RepeatedScalarFieldContainer[float]
    at_risk: _containers.RepeatedScalarFieldContainer[int]
    events: _containers.RepeatedScalarFieldContainer[int]
    rounded_to: int
    def __init__(self, times: _Optional[_Iterable[float]] = ..., at_risk: _Optional[_Iterable[int]] = ..., events: _Optional[_Iterable[int]] = ..., rounded_to: _Optional[int] = ...) -> None: ...

class Curve(_message.Message):
    __slots__ = ("depths", "values")
    DEPTHS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    depths: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, depths: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class Describe(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Characteristics(_message.Message):
    __slots__ = ("patients", "columns", "median_follow_up", "time_unit", "competing_known", "competing_deaths", "smallest_count")
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_FOLLOW_UP_FIELD_NUMBER: _ClassVar[int]
    TIME_UNIT_FIELD_NUMBER: _ClassVar[int]
    COMPETING_KNOWN_FIELD_NUMBER: _ClassVar[int]
    COMPETING_DEATHS_FIELD_NUMBER: _ClassVar[int]
    SMALLEST_COUNT_FIELD_NUMBER: _ClassVar[int]
    patients: int
    columns: _containers.RepeatedCompositeFieldContainer[Characteristic]
    median_follow_up: float
    time_unit: str
    competing_known: bool
    competing_deaths: int
    smallest_count: int
    def __init__(self, patients: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[Characteristic, _Mapping]]] = ..., median_follow_up: _Optional[float] = ..., time_unit: _Optional[str] = ..., competing_known: _Optional[bool] = ..., competing_deaths: _Optional[int] = ..., smallest_count: _Optional[int] = ...) -> None: ...

class Characteristic(_message.Message):
    __slots__ = ("name", "mean", "deviation", "levels", "other", "missing")
    class LevelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    DEVIATION_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    OTHER_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    name: str
    mean: float
    deviation: float
    levels: _containers.ScalarMap[str, int]
    other: int
    missing: int
    def __init__(self, name: _Optional[str] = ..., mean: _Optional[float] = ..., deviation: _Optional[float] = ..., levels: _Optional[_Mapping[str, int]] = ..., other: _Optional[int] = ..., missing: _Optional[int] = ...) -> None: ...

class ModelTerms(_message.Message):
    __slots__ = ("variables", "gene_score")
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    GENE_SCORE_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.RepeatedCompositeFieldContainer[CodedVariable]
    gene_score: Scorer
    def __init__(self, variables: _Optional[_Iterable[_Union[CodedVariable, _Mapping]]] = ..., gene_score: _Optional[_Union[Scorer, _Mapping]] = ...) -> None: ...

class CodedVariable(_message.Message):
    __slots__ = ("name", "levels", "means", "reach")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    MEANS_FIELD_NUMBER: _ClassVar[int]
    REACH_FIELD_NUMBER: _ClassVar[int]
    name: str
    levels: _containers.RepeatedScalarFieldContainer[str]
    means: _containers.RepeatedScalarFieldContainer[float]
    reach: float
    def __init__(self, name: _Optional[str] = ..., levels: _Optional[_Iterable[str]] = ..., means: _Optional[_Iterable[float]] = ..., reach: _Optional[float] = ...) -> None: ...

class Coefficients(_message.Message):
    __slots__ = ("values", "log_baseline")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    LOG_BASELINE_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    log_baseline: float
    def __init__(self, values: _Optional[_Iterable[float]] = ..., log_baseline: _Optional[float] = ...) -> None: ...

class Likelihood(_message.Message):
    __slots__ = ("terms", "points", "step")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    terms: ModelTerms
    points: _containers.RepeatedCompositeFieldContainer[Coefficients]
    step: int
    def __init__(self, terms: _Optional[_Union[ModelTerms, _Mapping]] = ..., points: _Optional[_Iterable[_Union[Coefficients, _Mapping]]] = ..., step: _Optional[int] = ...) -> None: ...

class Expansions(_message.Message):
    __slots__ = ("models", "noisy")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NOISY_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[Expansion]
    noisy: bool
    def __init__(self, models: _Optional[_Iterable[_Union[Expansion, _Mapping]]] = ..., noisy: _Optional[bool] = ...) -> None: ...

class Expansion(_message.Message):
    __slots__ = ("gradient", "gradient_error", "information", "information_noise", "log_baseline", "baseline_slope")
    GRADIENT_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_ERROR_FIELD_NUMBER: _ClassVar[int]
    INFORMATION_FIELD_NUMBER: _ClassVar[int]
    INFORMATION_NOISE_FIELD_NUMBER: _ClassVar[int]
    LOG_BASELINE_FIELD_NUMBER: _ClassVar[int]
    BASELINE_SLOPE_FIELD_NUMBER: _ClassVar[int]
    gradient: _containers.RepeatedScalarFieldContainer[float]
    gradient_error: _containers.RepeatedScalarFieldContainer[float]
    information: _containers.RepeatedScalarFieldContainer[float]
    information_noise: _containers.RepeatedScalarFieldContainer[float]
    log_baseline: Measure
    baseline_slope: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, gradient: _Optional[_Iterable[float]] = ..., gradient_error: _Optional[_Iterable[float]] = ..., information: _Optional[_Iterable[float]] = ..., information_noise: _Optional[_Iterable[float]] = ..., log_baseline: _Optional[_Union[Measure, _Mapping]] = ..., baseline_slope: _Optional[_Iterable[float]] = ...) -> None: ...

class Measure(_message.Message):
    __slots__ = ("value", "standard_error")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    STANDARD_ERROR_FIELD_NUMBER: _ClassVar[int]
    value: float
    standard_error: float
    def __init__(self, value: _Optional[float] = ..., standard_error: _Optional[float] = ...) -> None: ...

class Assess(_message.Message):
    __slots__ = ("terms", "clinical", "combined")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    CLINICAL_FIELD_NUMBER: _ClassVar[int]
    COMBINED_FIELD_NUMBER: _ClassVar[int]
    terms: ModelTerms
    clinical: Coefficients
    combined: Coefficients
    def __init__(self, terms: _Optional[_Union[ModelTerms, _Mapping]] = ..., clinical: _Optional[_Union[Coefficients, _Mapping]] = ..., combined: _Optional[_Union[Coefficients, _Mapping]] = ...) -> None: ...

class Assessment(_message.Message):
    __slots__ = ("patients", "clinical", "combined", "gain", "observed_risk", "subgroups", "noisy")
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    CLINICAL_FIELD_NUMBER: _ClassVar[int]
    COMBINED_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_RISK_FIELD_NUMBER: _ClassVar[int]
    SUBGROUPS_FIELD_NUMBER: _ClassVar[int]
    NOISY_FIELD_NUMBER: _ClassVar[int]
    patients: int
    clinical: ModelPerformance
    combined: ModelPerformance
    gain: Measure
    observed_risk: Measure
    subgroups: _containers.RepeatedCompositeFieldContainer[Subgroup]
    noisy: bool
    def __init__(self, patients: _Optional[int] = ..., clinical: _Optional[_Union[ModelPerformance, _Mapping]] = ..., combined: _Optional[_Union[ModelPerformance, _Mapping]] = ..., gain: _Optional[_Union[Measure, _Mapping]] = ..., observed_risk: _Optional[_Union[Measure, _Mapping]] = ..., subgroups: _Optional[_Iterable[_Union[Subgroup, _Mapping]]] = ..., noisy: _Optional[bool] = ...) -> None: ...

class ModelPerformance(_message.Message):
    __slots__ = ("c_index", "difference", "uno_c", "log_hazard_ratio", "calibration_slope", "auc", "transported", "updated", "groups", "net_benefit")
    C_INDEX_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    UNO_C_FIELD_NUMBER: _ClassVar[int]
    LOG_HAZARD_RATIO_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_SLOPE_FIELD_NUMBER: _ClassVar[int]
    AUC_FIELD_NUMBER: _ClassVar[int]
    TRANSPORTED_FIELD_NUMBER: _ClassVar[int]
    UPDATED_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    NET_BENEFIT_FIELD_NUMBER: _ClassVar[int]
    c_index: Measure
    difference: Measure
    uno_c: float
    log_hazard_ratio: Measure
    calibration_slope: Measure
    auc: Measure
    transported: Forecast
    updated: Forecast
    groups: _containers.RepeatedCompositeFieldContainer[CalibrationGroup]
    net_benefit: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, c_index: _Optional[_Union[Measure, _Mapping]] = ..., difference: _Optional[_Union[Measure, _Mapping]] = ..., uno_c: _Optional[float] = ..., log_hazard_ratio: _Optional[_Union[Measure, _Mapping]] = ..., calibration_slope: _Optional[_Union[Measure, _Mapping]] = ..., auc: _Optional[_Union[Measure, _Mapping]] = ..., transported: _Optional[_Union[Forecast, _Mapping]] = ..., updated: _Optional[_Union[Forecast, _Mapping]] = ..., groups: _Optional[_Iterable[_Union[CalibrationGroup, _Mapping]]] = ..., net_benefit: _Optional[_Iterable[float]] = ...) -> None: ...

class Forecast(_message.Message):
    __slots__ = ("expected_risk", "brier_gain", "group_risks")
    EXPECTED_RISK_FIELD_NUMBER: _ClassVar[int]
    BRIER_GAIN_FIELD_NUMBER: _ClassVar[int]
    GROUP_RISKS_FIELD_NUMBER: _ClassVar[int]
    expected_risk: float
    brier_gain: Measure
    group_risks: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, expected_risk: _Optional[float] = ..., brier_gain: _Optional[_Union[Measure, _Mapping]] = ..., group_risks: _Optional[_Iterable[float]] = ...) -> None: ...

class CalibrationGroup(_message.Message):
    __slots__ = ("patients", "observed_risk")
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_RISK_FIELD_NUMBER: _ClassVar[int]
    patients: int
    observed_risk: Measure
    def __init__(self, patients: _Optional[int] = ..., observed_risk: _Optional[_Union[Measure, _Mapping]] = ...) -> None: ...

class Subgroup(_message.Message):
    __slots__ = ("variable", "level", "patients", "c_index", "log_hazard_ratio")
    VARIABLE_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    PATIENTS_FIELD_NUMBER: _ClassVar[int]
    C_INDEX_FIELD_NUMBER: _ClassVar[int]
    LOG_HAZARD_RATIO_FIELD_NUMBER: _ClassVar[int]
    variable: str
    level: str
    patients: int
    c_index: Measure
    log_hazard_ratio: Measure
    def __init__(self, variable: _Optional[str] = ..., level: _Optional[str] = ..., patients: _Optional[int] = ..., c_index: _Optional[_Union[Measure, _Mapping]] = ..., log_hazard_ratio: _Optional[_Union[Measure, _Mapping]] = ...) -> None: ...

class PrivateSum(_message.Message):
    __slots__ = ("statistic", "label", "length", "members", "panel", "centre", "weights", "baseline", "late_from", "term_means", "term_deviations", "coefficients", "gene_scales")
    STATISTIC_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    PANEL_FIELD_NUMBER: _ClassVar[int]
    CENTRE_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    LATE_FROM_FIELD_NUMBER: _ClassVar[int]
    TERM_MEANS_FIELD_NUMBER: _ClassVar[int]
    TERM_DEVIATIONS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    GENE_SCALES_FIELD_NUMBER: _ClassVar[int]
    statistic: str
    label: str
    length: int
    members: _containers.RepeatedCompositeFieldContainer[PrivateMember]
    panel: _containers.RepeatedScalarFieldContainer[int]
    centre: _containers.RepeatedScalarFieldContainer[float]
    weights: _containers.RepeatedScalarFieldContainer[float]
    baseline: _containers.RepeatedScalarFieldContainer[float]
    late_from: float
    term_means: _containers.RepeatedScalarFieldContainer[float]
    term_deviations: _containers.RepeatedScalarFieldContainer[float]
    coefficients: _containers.RepeatedScalarFieldContainer[float]
    gene_scales: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, statistic: _Optional[str] = ..., label: _Optional[str] = ..., length: _Optional[int] = ..., members: _Optional[_Iterable[_Union[PrivateMember, _Mapping]]] = ..., panel: _Optional[_Iterable[int]] = ..., centre: _Optional[_Iterable[float]] = ..., weights: _Optional[_Iterable[float]] = ..., baseline: _Optional[_Iterable[float]] = ..., late_from: _Optional[float] = ..., term_means: _Optional[_Iterable[float]] = ..., term_deviations: _Optional[_Iterable[float]] = ..., coefficients: _Optional[_Iterable[float]] = ..., gene_scales: _Optional[_Iterable[float]] = ...) -> None: ...

class PrivateMember(_message.Message):
    __slots__ = ("hazard_scale", "panel", "weights", "score_mean", "score_deviation", "offset")
    HAZARD_SCALE_FIELD_NUMBER: _ClassVar[int]
    PANEL_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SCORE_MEAN_FIELD_NUMBER: _ClassVar[int]
    SCORE_DEVIATION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    hazard_scale: float
    panel: _containers.RepeatedScalarFieldContainer[int]
    weights: _containers.RepeatedScalarFieldContainer[float]
    score_mean: float
    score_deviation: float
    offset: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, hazard_scale: _Optional[float] = ..., panel: _Optional[_Iterable[int]] = ..., weights: _Optional[_Iterable[float]] = ..., score_mean: _Optional[float] = ..., score_deviation: _Optional[float] = ..., offset: _Optional[_Iterable[float]] = ...) -> None: ...
