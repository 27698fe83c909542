"""The one way out of a site: the coordinator's address, the proxy if any, and whom to trust."""

import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import httpx

from fedsurv_client.folder import INVITATION, SETTINGS, SiteSettings
from fedsurv_client.node.proxies import system_proxy
from fedsurv_common.enrolment import Invitation
from fedsurv_common.errors import FedsurvError


@dataclass(frozen=True)
class Route:
    address: str
    proxy: str | None = field(repr=False)
    authority: str | None
    extra_authority: Path | None

    @classmethod
    def load(cls, folder: Path) -> Self:
        settings = SiteSettings.load(folder / SETTINGS)
        invitation = Invitation.load(folder / INVITATION)
        return cls(
            address=invitation.address,
            proxy=settings.proxy or system_proxy(invitation.address),
            authority=invitation.authority,
            extra_authority=settings.extra_authority and folder / settings.extra_authority,
        )

    def coordinator_trust(self) -> ssl.SSLContext:
        """An invitation's authority replaces the system's, so no public authority can pose as it."""
        return self._trust(self.authority)

    def http_proxy(self) -> httpx.Proxy | None:
        if self.proxy is None:
            return None
        with suppress(httpx.InvalidURL):
            if httpx.URL(self.proxy).scheme == "http":
                return httpx.Proxy(self.proxy)
            if httpx.URL(self.proxy).scheme == "https":
                return httpx.Proxy(self.proxy, ssl_context=self._trust(None))
        raise FedsurvError(
            "The proxy, from site.toml or HTTPS_PROXY, must look like http://proxy.example.org:3128."
        )

    def _trust(self, authority: str | None) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cadata=authority)
        except (ssl.SSLError, TypeError) as error:
            raise FedsurvError("The invitation's authority is damaged. Ask for a new copy.") from error
        if self.extra_authority is not None:
            try:
                context.load_verify_locations(self.extra_authority)
            except OSError as error:
                raise FedsurvError(
                    f"Cannot read a PEM certificate from {self.extra_authority}. "
                    f"Correct extra_authority in {SETTINGS}."
                ) from error
        return context
