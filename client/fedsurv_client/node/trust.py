"""Which key must have signed the coordinator's requests."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import tomli_w

from fedsurv_client.folder import INVITATION
from fedsurv_common.enrolment import Invitation
from fedsurv_common.errors import FedsurvError
from fedsurv_common.settings import Settings
from fedsurv_common.signing import NotAuthentic
from fedsurv_common.storage import write_atomically

PINNED_KEY = "coordinator-key.toml"


class _Pin(Settings):
    format: Literal[1] = 1
    invitation: str  # Its fingerprint: a new invitation means a new coordinator.
    key: str


class CoordinatorTrust:
    """A coordinator of release 0.1.0 signs nothing. Once it has signed, nothing unsigned is taken again."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / PINNED_KEY
        invitation = Invitation.load(folder / INVITATION)
        self._invitation = invitation.fingerprint
        try:
            self._invited_key = invitation.coordinator_key
        except ValueError as error:
            raise FedsurvError("The invitation's authority is damaged. Ask for a new copy.") from error
        pin = _Pin.load(self._path) if self._path.exists() else None
        self.pinned_key = pin.key if pin is not None and pin.invitation == self._invitation else None

    def accept_unsigned(self) -> None:
        if self.pinned_key is not None:
            raise NotAuthentic("it is unsigned, though the coordinator has signed before")

    def accept(self, key: str) -> None:
        """Under another authority than the coordinator's own, the first key that is seen counts."""
        expected = self._invited_key or self.pinned_key
        if expected is not None and key != expected:
            raise NotAuthentic("it is signed with another key than the coordinator's")
        if self.pinned_key is None:
            pin = _Pin(invitation=self._invitation, key=key)
            with suppress(OSError):  # A site with a full disk answers nothing, and pins at a later call.
                write_atomically(self._path, tomli_w.dumps(pin.model_dump(), multiline_strings=True))
                self.pinned_key = key
