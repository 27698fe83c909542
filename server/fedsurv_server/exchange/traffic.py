"""What crossed the network in a study."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    """What left the sites in answer to one kind of request."""

    kind: str  # In plain words, such as "Gradients and losses".
    replies: int
    masked: bool
    noised: bool
    size: int  # Bytes, over all sites.


@dataclass(frozen=True)
class Traffic:
    rounds: int
    seconds: float
    size: int  # Bytes, in both directions.
    releases: tuple[Release, ...] = ()

    @property
    def noised(self) -> bool:
        return any(release.noised for release in self.releases)
