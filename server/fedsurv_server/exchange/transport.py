"""How bytes reach the sites of a federation and come back."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from fedsurv_common.identity import SiteCard


class Transport(Protocol):
    @property
    def sites(self) -> Sequence[SiteCard]:
        """The admitted sites."""

    @property
    def coordinator(self) -> str:
        """The name under which the sites know the coordinator."""

    @property
    def versions(self) -> Mapping[str, str]:
        """The release of fedsurv at each site that has replied."""

    def exchange(self, requests: Mapping[str, bytes], reply_limit: int) -> dict[str, bytes]:
        """One round: send each named site its request, and return every one's reply.

        Requests may safely be sent again, so lost ones are. Raises FedsurvError, naming the site,
        if one stays away too long or replies with more than `reply_limit` bytes.
        """

    def report(self, progress: str) -> None:
        """Publish one line about the study, which `fedsurv coordinator status` shows."""
