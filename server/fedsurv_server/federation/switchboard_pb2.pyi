from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StudyReport(_message.Message):
    __slots__ = ("id", "hash", "task", "started", "state", "progress", "reason", "awaited")
    ID_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    AWAITED_FIELD_NUMBER: _ClassVar[int]
    id: str
    hash: str
    task: str
    started: str
    state: str
    progress: str
    reason: str
    awaited: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., hash: _Optional[str] = ..., task: _Optional[str] = ..., started: _Optional[str] = ..., state: _Optional[str] = ..., progress: _Optional[str] = ..., reason: _Optional[str] = ..., awaited: _Optional[_Iterable[str]] = ...) -> None: ...

class Round(_message.Message):
    __slots__ = ("study", "requests", "reply_limit")
    class Request(_message.Message):
        __slots__ = ("sites", "request")
        SITES_FIELD_NUMBER: _ClassVar[int]
        REQUEST_FIELD_NUMBER: _ClassVar[int]
        sites: _containers.RepeatedScalarFieldContainer[str]
        request: bytes
        def __init__(self, sites: _Optional[_Iterable[str]] = ..., request: _Optional[bytes] = ...) -> None: ...
    STUDY_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    REPLY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    study: str
    requests: _containers.RepeatedCompositeFieldContainer[Round.Request]
    reply_limit: int
    def __init__(self, study: _Optional[str] = ..., requests: _Optional[_Iterable[_Union[Round.Request, _Mapping]]] = ..., reply_limit: _Optional[int] = ...) -> None: ...

class RoundEvent(_message.Message):
    __slots__ = ("reply", "pulse", "fault")
    class Reply(_message.Message):
        __slots__ = ("site", "reply", "version")
        SITE_FIELD_NUMBER: _ClassVar[int]
        REPLY_FIELD_NUMBER: _ClassVar[int]
        VERSION_FIELD_NUMBER: _ClassVar[int]
        site: str
        reply: bytes
        version: str
        def __init__(self, site: _Optional[str] = ..., reply: _Optional[bytes] = ..., version: _Optional[str] = ...) -> None: ...
    class Pulse(_message.Message):
        __slots__ = ("activities",)
        class ActivitiesEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        ACTIVITIES_FIELD_NUMBER: _ClassVar[int]
        activities: _containers.ScalarMap[str, str]
        def __init__(self, activities: _Optional[_Mapping[str, str]] = ...) -> None: ...
    REPLY_FIELD_NUMBER: _ClassVar[int]
    PULSE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    reply: RoundEvent.Reply
    pulse: RoundEvent.Pulse
    fault: str
    def __init__(self, reply: _Optional[_Union[RoundEvent.Reply, _Mapping]] = ..., pulse: _Optional[_Union[RoundEvent.Pulse, _Mapping]] = ..., fault: _Optional[str] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ("sites", "studies", "refused_calls")
    class SitesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SITES_FIELD_NUMBER: _ClassVar[int]
    STUDIES_FIELD_NUMBER: _ClassVar[int]
    REFUSED_CALLS_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.ScalarMap[str, str]
    studies: _containers.RepeatedCompositeFieldContainer[StudyReport]
    refused_calls: int
    def __init__(self, sites: _Optional[_Mapping[str, str]] = ..., studies: _Optional[_Iterable[_Union[StudyReport, _Mapping]]] = ..., refused_calls: _Optional[int] = ...) -> None: ...

class History(_message.Message):
    __slots__ = ("format", "studies")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    STUDIES_FIELD_NUMBER: _ClassVar[int]
    format: int
    studies: _containers.RepeatedCompositeFieldContainer[StudyReport]
    def __init__(self, format: _Optional[int] = ..., studies: _Optional[_Iterable[_Union[StudyReport, _Mapping]]] = ...) -> None: ...
