"""The folder in which a coordinator keeps its keys and its roster of sites."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import tomli_w
from filelock import FileLock, Timeout

from fedsurv_common.addresses import split_address
from fedsurv_common.enrolment import Application, Invitation
from fedsurv_common.errors import FedsurvError
from fedsurv_common.settings import Settings
from fedsurv_common.signing import PrivateKey
from fedsurv_common.storage import new_private_folder, write_atomically
from fedsurv_server.federation import certificates

INVITATION = "invitation.toml"
ROSTER = "sites.toml"
AUTHORITY = "authority.pem"
CERTIFICATE = "server.pem"
SIGNING_KEY = "signing.pem"
SOCKET = "studies.sock"
HALTED = "halted.txt"
"""Where a rehearsal that has broken down says why, so that its study does not wait in vain."""


class _Roster(Settings):
    format: Literal[1] = 1
    sites: tuple[Application, ...]


@dataclass(frozen=True)
class CoordinatorFolder:
    path: Path
    invitation: Invitation

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / ROSTER).is_file():
            raise FedsurvError(
                f"{path} is not a coordinator's folder. Name the one that `fedsurv coordinator init` made."
            )
        return cls(path, Invitation.load(path / INVITATION))

    @classmethod
    def create(
        cls,
        path: Path,
        name: str,
        address: str,
        certificate: bytes | None = None,
        authority: bytes | None = None,
    ) -> Self:
        """With no `certificate` (a key and its chain, in PEM), the coordinator is its own authority."""
        files = ROSTER, INVITATION, AUTHORITY, CERTIFICATE
        if any((path / file).exists() for file in files):
            raise FedsurvError(f"{path} is already in use. Choose another folder with --dir.")
        if certificate is None:
            authority = certificates.new_authority()
        trusted = None if authority is None else certificates.public_part(authority)
        values = {"coordinator": name, "address": address, "authority": trusted}
        folder = cls(path, Invitation.parse(values, source="The coordinator"))
        with new_private_folder(path, files):
            if certificate is None and authority is not None:
                write_atomically(path / AUTHORITY, authority, private=True)
            folder.renew(certificate)
            write_atomically(path / INVITATION, folder.invitation.to_toml())
            folder._write_roster([])
        return folder

    def renew(self, certificate: bytes | None = None) -> None:
        """Install a new TLS certificate from the same authority. Sites need change nothing."""
        host, _ = split_address(self.invitation.address)
        if certificate is None:
            if not (self.path / AUTHORITY).exists():
                raise FedsurvError(
                    "This coordinator's certificate comes from another authority. "
                    "Get a new one there, and name it with --certificate and --key."
                )
            certificate = certificates.issue((self.path / AUTHORITY).read_bytes(), host)
        draft = self.path / f"{CERTIFICATE}.new"
        try:
            write_atomically(draft, certificate, private=True)
            certificates.check(draft, self.invitation.authority, host)
            draft.replace(self.path / CERTIFICATE)
        finally:
            draft.unlink(missing_ok=True)

    def signing_key(self) -> PrivateKey:
        """The authority's key, which sites know from the invitation, or else one made at first use."""
        if self.invitation.coordinator_key is not None:
            return certificates.private_key((self.path / AUTHORITY).read_bytes())
        with self._lock():
            if not (self.path / SIGNING_KEY).exists():
                write_atomically(self.path / SIGNING_KEY, certificates.new_key(), private=True)
        return certificates.private_key((self.path / SIGNING_KEY).read_bytes())

    def claim(self) -> AbstractContextManager[object]:
        """Held by the one process that serves this folder."""
        try:
            return FileLock(self.path / "serve.lock").acquire(timeout=1)
        except Timeout as error:
            raise FedsurvError(f"The coordinator in {self.path} is already running.") from error

    def sites(self) -> tuple[Application, ...]:
        return _Roster.load(self.path / ROSTER).sites

    def admit(self, *applications: Application) -> None:
        """Add sites. A site that applies again, with the same keys, replaces its old entry."""
        with self._lock():
            sites = {site.node_key: site for site in self.sites()}
            for application in applications:
                sites.pop(application.node_key, None)
                self._check(application, sites.values())
                sites[application.node_key] = application
            self._write_roster(sites.values())

    def remove(self, name: str) -> None:
        with self._lock():
            sites = self.sites()
            if all(site.card.name != name for site in sites):
                raise FedsurvError(f"No site is named {name!r}. `fedsurv coordinator status` lists them.")
            self._write_roster(site for site in sites if site.card.name != name)

    def _check(self, application: Application, others: Iterable[Application]) -> None:
        card = application.card
        if application.invitation != self.invitation.fingerprint:
            raise FedsurvError(
                f"{card.name} answered another invitation than this coordinator's. Send it the file "
                "that `fedsurv coordinator invite` writes, and have it apply again."
            )
        for other in (site.card for site in others):
            if other.name.casefold() == card.name.casefold() or other.identity_key == card.identity_key:
                raise FedsurvError(
                    f"The site {other.name} is already admitted, with the same name or identity. "
                    "If this one replaces it, first run `fedsurv coordinator remove`."
                )
            if shared := sorted(set(other.cohorts) & set(card.cohorts)):
                raise FedsurvError(
                    f"{other.name} already offers a cohort named {shared[0]}. Have {card.name} rename "
                    "its own under [cohorts] in site.toml, and run `fedsurv site apply`."
                )

    def _lock(self) -> FileLock:
        return FileLock(self.path / "sites.lock")

    def _write_roster(self, sites: Iterable[Application]) -> None:
        roster = _Roster(sites=tuple(sorted(sites, key=lambda site: site.card.name)))
        write_atomically(self.path / ROSTER, tomli_w.dumps(roster.model_dump(), multiline_strings=True))
