"""The folder in which a site keeps its secret, its settings and its records."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import tomli_w
from pydantic import Field

from fedsurv_common.enrolment import Application, Invitation, Name
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteCard, SiteKeys
from fedsurv_common.settings import Settings
from fedsurv_common.storage import new_private_folder, write_atomically

SETTINGS = "site.toml"
INVITATION = "invitation.toml"
APPLICATION = "application.toml"
POLICY = "policy.toml"
SECRET = "secret.key"


class SiteSettings(Settings):
    """site.toml. A relative path in it starts at the site's folder."""

    format: Literal[1] = 1
    name: Name
    notify: tuple[str, ...] | None = Field(default=None, min_length=1)
    proxy: str | None = Field(default=None, pattern="^https?://")
    extra_authority: Path | None = None
    cohorts: dict[Name, Path] = Field(min_length=1)


@dataclass(frozen=True)
class SiteFolder:
    path: Path
    name: str
    keys: SiteKeys
    cohorts: Mapping[str, Path]
    coordinator: str

    @classmethod
    def open(cls, path: Path, new_keys: SiteKeys | None = None) -> Self:
        """With `new_keys`, the stored secret is not read, and may be lost."""
        if not (path / SETTINGS).is_file():
            raise FedsurvError(
                f"{path} is not a site's folder. Make one with `fedsurv site init`, or name yours with --dir."
            )
        settings = SiteSettings.load(path / SETTINGS)
        return cls(
            path=path,
            name=settings.name,
            keys=new_keys or _read_keys(path / SECRET),
            cohorts={name: path / cohort for name, cohort in settings.cohorts.items()},
            coordinator=Invitation.load(path / INVITATION).coordinator,
        )

    @classmethod
    def create(
        cls, path: Path, settings: SiteSettings, invitation: Invitation, keys: SiteKeys, policy: str
    ) -> Self:
        own_files = SETTINGS, SECRET, POLICY
        if any((path / file).exists() for file in own_files):
            raise FedsurvError(
                f"{path} already holds a site. To change it, edit {path / SETTINGS} and run "
                "`fedsurv site apply`. For another site, choose another folder with --dir."
            )
        with new_private_folder(path, own_files):
            write_atomically(path / SECRET, keys.secret, private=True)
            write_atomically(path / INVITATION, invitation.to_toml())
            write_atomically(path / POLICY, policy)
            # Private, as it may hold a proxy's password.
            values = settings.model_dump(mode="json", exclude_none=True)
            write_atomically(path / SETTINGS, tomli_w.dumps(values), private=True)
        return cls.open(path)

    @property
    def card(self) -> SiteCard:
        return self.keys.card(self.name, tuple(self.cohorts))

    @property
    def application(self) -> Application:
        return Application.of(self.keys, self.card, Invitation.load(self.path / INVITATION))


def _read_keys(path: Path) -> SiteKeys:
    secret = path.read_bytes()
    if len(secret) != 32:
        raise FedsurvError(f"{path} is damaged. Restore it from a backup.")
    file = path.stat()
    # Kubernetes opens each volume and mounted secret to the pod's fsGroup, which only that pod has.
    forbidden = 0o007 if os.environ.get("FEDSURV_TRUSTED_GROUP") == str(file.st_gid) else 0o077
    if os.name == "posix" and file.st_mode & forbidden:
        raise FedsurvError(
            f"Other users can read {path}. Give it mode 600, with chmod. If its group is the site's alone, "
            "as a pod's fsGroup is, set FEDSURV_TRUSTED_GROUP to that group's number."
        )
    return SiteKeys(secret)
