"""A sealed note of how far a site's records reach, which goes out with each reply.

The coordinator cannot read it, and hands the last one back. A folder that does not hold what the note says
is an old copy, or has a twin. It also learns from the note how much the other has spent.
"""

import secrets
from base64 import b64decode, b64encode

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel

from fedsurv_client.privacy.audit import Position
from fedsurv_common.differential.accounting import Loss
from fedsurv_common.identity import SiteKeys, derive_key

_NONCE_BYTES = 12
_BLOCK = 512  # Padding, so that the length tells nothing of the numbers.


class Spending(BaseModel, frozen=True):
    """What a site has used up. None of it ever falls."""

    revision: int = 0  # The ledger's.
    vectors: dict[str, int] = {}  # By cohort.
    exposure: float = 0.0  # Of the most exposed patient.
    rho: Loss = Loss()  # The most that a patient has lost in private studies.

    def at_least(self, other: "Spending") -> "Spending":
        cohorts = sorted(self.vectors | other.vectors)
        return Spending(
            revision=max(self.revision, other.revision),
            vectors={name: max(self.vectors.get(name, 0), other.vectors.get(name, 0)) for name in cohorts},
            exposure=max(self.exposure, other.exposure),
            rho=self.rho.at_least(other.rho),
        )


class Bookmark(BaseModel, frozen=True):
    position: Position
    spending: Spending

    def seal(self, keys: SiteKeys) -> str:
        text = self.model_dump_json().encode()
        padded = text + b" " * (-len(text) % _BLOCK)
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return b64encode(nonce + _cipher(keys).encrypt(nonce, padded, None)).decode()

    @classmethod
    def unseal(cls, sealed: str, keys: SiteKeys) -> "Bookmark | None":
        """None unless this site's keys made it."""
        try:
            box = b64decode(sealed)
            return cls.model_validate_json(
                _cipher(keys).decrypt(box[:_NONCE_BYTES], box[_NONCE_BYTES:], None)
            )
        except (InvalidTag, ValueError):
            return None


def _cipher(keys: SiteKeys) -> AESGCM:
    return AESGCM(derive_key(keys.secret, b"bookmark"))
