"""The one way out of a site: the coordinator's address, the proxy if any, and whom to trust."""

import ssl
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from fedsurv_client.folder import INVITATION, SETTINGS, SiteSettings
from fedsurv_common.enrolment import Invitation, is_loopback, split_address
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
            proxy=settings.proxy or _system_proxy(invitation.address),
            authority=invitation.authority,
            extra_authority=settings.extra_authority and folder / settings.extra_authority,
        )

    def coordinator_trust(self) -> ssl.SSLContext:
        """An invitation's authority replaces the system's, so no public authority can pose as it."""
        return self._trust(self.authority)

    def proxy_trust(self) -> ssl.SSLContext:
        return self._trust(None)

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


def _system_proxy(address: str) -> str | None:
    """What HTTPS_PROXY and NO_PROXY say."""
    if is_loopback(split_address(address)[0]) or urllib.request.proxy_bypass(address):
        return None
    proxy = urllib.request.getproxies().get("https")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"
