"""The two files that bring a site into a federation: an invitation out, an application back."""

import json
from typing import Annotated, Literal, Self

import tomli_w
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import AfterValidator, Field, model_validator

from fedsurv_common.addresses import split_address
from fedsurv_common.identity import SiteCard, SiteKeys, derive_key, fingerprint
from fedsurv_common.settings import Settings
from fedsurv_common.signing import public_pem

OWN_AUTHORITY = "fedsurv authority"
"""The name of the certificate authority that `coordinator init` makes."""


def _plain_name(name: str) -> str:
    if not name.isprintable() or not 1 <= len(name) <= 100:
        raise ValueError(f"has the name {name!a}, but a name is 1 to 100 printable characters")
    return name


def _dialable(address: str) -> str:
    if split_address(address)[0] in ("0.0.0.0", "::"):
        raise ValueError("should be the host and a port that sites dial, not where the coordinator listens")
    return address


Name = Annotated[str, AfterValidator(_plain_name)]
Address = Annotated[str, AfterValidator(_dialable)]


class _Document(Settings):
    format: Literal[1] = 1

    @property
    def fingerprint(self) -> str:
        return fingerprint(json.dumps(self.model_dump(), sort_keys=True).encode())

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True), multiline_strings=True)


class Invitation(_Document):
    """Where a coordinator is and how to recognise it. It holds no secret and admits nobody."""

    coordinator: Name
    address: Address
    authority: str | None = None
    """The certificate authority in PEM, or None for one that the site's system already trusts."""

    @property
    def coordinator_key(self) -> str | None:
        """A coordinator that is its own authority signs its requests with that key. None for any other."""
        if self.authority is None:
            return None
        certificate = x509.load_pem_x509_certificate(self.authority.encode())
        key = certificate.public_key()
        if certificate.subject.rfc4514_string() != f"CN={OWN_AUTHORITY}":
            return None
        return public_pem(key) if isinstance(key, ec.EllipticCurvePublicKey) else None


class Application(_Document):
    """A site's public keys. It names the invitation, so one fingerprint vouches for both files."""

    invitation: str = Field(pattern="^[0-9a-f-]+$")
    node_key: str = Field(pattern=r"^-----BEGIN PUBLIC KEY-----\n[\w+/=\n]+-----END PUBLIC KEY-----$")
    card: SiteCard

    @model_validator(mode="after")
    def _check_card(self) -> Self:
        for name in (self.card.name, *self.card.cohorts):
            _plain_name(name)
        if not self.card.is_authentic:
            raise ValueError("it was changed after the site signed it. Ask the site for a new copy")
        return self

    @classmethod
    def of(cls, keys: SiteKeys, card: SiteCard, invitation: Invitation) -> Self:
        public = public_pem(node_key(keys).public_key())
        return cls(invitation=invitation.fingerprint, node_key=public, card=card)


def node_key(keys: SiteKeys) -> ec.EllipticCurvePrivateKey:
    """The key with which a site signs each call to the coordinator."""
    # Between 1 and 2^255, and so below the curve's order.
    scalar = int.from_bytes(derive_key(keys.secret, b"node")) // 2 + 1
    return ec.derive_private_key(scalar, ec.SECP256R1())
