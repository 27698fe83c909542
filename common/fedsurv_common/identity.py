"""A site's secrets, and the public card by which others know it."""

import hashlib
import json
import secrets
from dataclasses import dataclass, field
from typing import Annotated, Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import Field

from fedsurv_common.settings import Settings

PublicKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


def derive_key(secret: bytes, purpose: bytes) -> bytes:
    """32 bytes by HKDF-SHA256. Keys for different purposes tell nothing of each other."""
    return HKDF(hashes.SHA256(), length=32, salt=None, info=b"fedsurv " + purpose).derive(secret)


def fingerprint(contents: bytes) -> str:
    """128 bits of SHA-256, grouped so that two people can compare them over the telephone."""
    return hashlib.sha256(contents).digest()[:16].hex("-", 2)


def matches_fingerprint(typed: str, expected: str) -> bool:
    """Whether a person typed this fingerprint, in any letter case and with any separators."""
    return "".join(filter(str.isalnum, typed.lower())) == expected.replace("-", "")


class SiteCard(Settings):
    """What a site publishes about itself. Its identity key signs all the rest."""

    format: Literal[1] = 1
    name: str = Field(min_length=1)
    cohorts: tuple[str, ...] = Field(min_length=1)
    identity_key: PublicKey
    masking_key: PublicKey
    signature: str = Field(pattern="^([0-9a-f]{128})?$")

    @property
    def statement(self) -> bytes:
        return json.dumps(["fedsurv site", self.name, self.cohorts, self.masking_key]).encode()

    @property
    def is_authentic(self) -> bool:
        identity = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.identity_key))
        try:
            identity.verify(bytes.fromhex(self.signature), self.statement)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class SiteKeys:
    """All of a site's own keys, derived from one secret that never leaves it."""

    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)

    @property
    def identity(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(derive_key(self.secret, b"identity"))

    @property
    def masking(self) -> X25519PrivateKey:
        return X25519PrivateKey.from_private_bytes(derive_key(self.secret, b"masking"))

    @property
    def noise(self) -> bytes:
        return derive_key(self.secret, b"noise")

    def card(self, name: str, cohorts: tuple[str, ...]) -> SiteCard:
        unsigned = SiteCard(
            name=name,
            cohorts=tuple(sorted(cohorts)),
            identity_key=self.identity.public_key().public_bytes_raw().hex(),
            masking_key=self.masking.public_key().public_bytes_raw().hex(),
            signature="",
        )
        return unsigned.model_copy(update={"signature": self.identity.sign(unsigned.statement).hex()})
