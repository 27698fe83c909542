"""Reading and writing the JSON files of a model and of a reference."""

import json
from os import PathLike
from pathlib import Path
from typing import ClassVar, Self

from fedsurv_common.errors import FedsurvError
from fedsurv_common.settings import Settings


class JsonFile(Settings):
    file_name: ClassVar[str]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        remedy = f"Name a {cls.file_name} that fedsurv wrote."
        try:
            values = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise FedsurvError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
        except (ValueError, RecursionError) as error:
            raise FedsurvError(f"{path} is not JSON: {error}. {remedy}") from error
        required = {name for name, field in cls.model_fields.items() if field.is_required()}
        if not isinstance(values, dict) or 2 * len(required & set(values)) <= len(required):
            raise FedsurvError(f"{path} is no {cls.file_name}. {remedy}")
        written = values.get("format")
        if isinstance(written, int) and written > cls.model_fields["format"].default:
            raise FedsurvError(f"{path} comes from a newer fedsurv. Upgrade this one.")
        return cls.parse(values, source=str(path))

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"
