"""A sealed note of how far a site's records reach, which goes out with each reply.

The coordinator cannot read it, and hands the last one back. A folder that does not hold what the note says
is an old copy, or has a twin. It also learns from the note how much the other has spent.
"""

from base64 import b64decode, b64encode

from pydantic import BaseModel

from fedsurv_client.privacy.audit import Position
from fedsurv_client.privacy.sealing import decrypt, encrypt
from fedsurv_common.differential.accounting import Loss
from fedsurv_common.identity import SiteKeys, derive_key

_BLOCK = 512  # Padding, so that the length tells nothing of the numbers.


class Spending(BaseModel, frozen=True):
    """What a site has used up. None of it ever falls."""

    revision: int = 0  # The ledger's.
    vectors: dict[str, int] = {}  # By cohort.
    exposure: float = 0.0  # Of the most exposed patient.
    outcome_exposure: float = 0.0  # Likewise, in the account of outcomes.
    rho: Loss = Loss()  # The most that a patient has lost in private studies.

    def at_least(self, other: "Spending") -> "Spending":
        cohorts = sorted(self.vectors | other.vectors)
        return Spending(
            revision=max(self.revision, other.revision),
            vectors={name: max(self.vectors.get(name, 0), other.vectors.get(name, 0)) for name in cohorts},
            exposure=max(self.exposure, other.exposure),
            outcome_exposure=max(self.outcome_exposure, other.outcome_exposure),
            rho=self.rho.at_least(other.rho),
        )


class Bookmark(BaseModel, frozen=True):
    position: Position
    spending: Spending

    def seal(self, keys: SiteKeys) -> str:
        text = self.model_dump_json().encode()
        padded = text + b" " * (-len(text) % _BLOCK)
        return b64encode(encrypt(_key(keys), padded)).decode()

    @classmethod
    def unseal(cls, sealed: str, keys: SiteKeys) -> "Bookmark | None":
        """None unless this site's keys made it."""
        try:
            return cls.model_validate_json(decrypt(_key(keys), b64decode(sealed)))
        except ValueError:
            return None


def _key(keys: SiteKeys) -> bytes:
    return derive_key(keys.secret, b"bookmark")
