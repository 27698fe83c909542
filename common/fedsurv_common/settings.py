"""Settings files: TOML checked against a model, with mistakes told in plain words."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fedsurv_common.errors import FedsurvError


class Settings(BaseModel):
    """A frozen model that refuses unknown keys. `load` and `parse` raise FedsurvError, naming the source."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise FedsurvError(f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise FedsurvError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        except tomllib.TOMLDecodeError as error:
            raise FedsurvError(
                f'{path} is not valid TOML: {error}. Write lines such as key = "text" or key = 0.5.'
            ) from error
        return cls.parse(values, source=str(path))

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = dict.fromkeys(cls._describe(fault) for fault in error.errors())
            raise FedsurvError(f"{source}: {'; '.join(faults)}.") from error

    @classmethod
    def _describe(cls, fault: Mapping[str, Any]) -> str:
        place = fault["loc"]
        if fault["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(place[-1]).lower(), cls.model_fields, n=1)
            return f"unknown key '{place[-1]}'" + (f" (did you mean '{close[0]}'?)" if close else "")
        message = str(fault["msg"]).removeprefix("Value error, ").replace("Input should", "should")
        return f"'{place[0]}' {message}" if place else message
