"""What the coordinator remembers of each site's calls, across restarts."""

from typing import Literal

from pydantic import BaseModel, ValidationError

from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import fingerprint
from fedsurv_common.storage import write_atomically
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder


class Contact(BaseModel):
    name: str = ""
    version: str = ""
    signs: bool = False
    """Once a site has signed a whole call, an unsigned one in its name is refused for good."""
    bookmark: str = ""
    """The sealed note in its last reply. It is handed back, so that a site notices if its folder is old."""


class _File(BaseModel):
    format: Literal[1] = 1
    sites: dict[str, Contact] = {}


class Contacts:
    """Sites are known by their keys. One that is removed stays here, in case it is admitted again."""

    def __init__(self, folder: CoordinatorFolder) -> None:
        self._path = folder.path / "contacts.json"
        try:
            self._file = _File.model_validate_json(self._path.read_bytes() if self._path.exists() else "{}")
        except ValidationError as error:
            raise FedsurvError(
                f"{self._path} is damaged, or from a newer fedsurv. Restore it from a backup, or upgrade."
            ) from error
        self._saved = self._file.model_dump_json(indent=1)

    def of(self, node_key: str) -> Contact:
        return self._file.sites.setdefault(fingerprint(node_key.encode()), Contact())

    def former_name(self, node_key: str) -> str:
        return self._file.sites.get(fingerprint(node_key.encode()), Contact()).name

    def save(self) -> None:
        text = self._file.model_dump_json(indent=1)
        if text != self._saved:
            write_atomically(self._path, text)
            self._saved = text
