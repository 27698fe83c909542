"""Binds each message between a site and the coordinator to its sender's key.

TLS alone does not: a device that inspects it, or a stock SuperLink, sits between the two. So a message
travels with a statement, signed by ECDSA P-256, that names the message's digest and what it is for.
"""

import hashlib
from base64 import b64decode, b64encode
from functools import lru_cache
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import BaseModel, ConfigDict, Field

from fedsurv_common.version import VERSION

PrivateKey = ec.EllipticCurvePrivateKey

_DOMAIN = b"fedsurv statement\n"
"""Keeps a statement from passing for a certificate or a timestamp, which the same keys sign."""


class NotAuthentic(Exception):
    """A message is not as its claimed sender sent it. The text says how, as a clause."""


class Statement(BaseModel):
    """Fields that a later release adds are ignored."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    key: str
    """The sender's public key, in PEM. Whoever reads a statement must check that it is the right one."""
    purpose: str
    """What the message is for, so that it is of no use anywhere else."""
    digest: str
    version: str = Field(max_length=40)
    bookmark: str = Field(default="", max_length=12_000)
    """From a site, how far its records reach. From the coordinator, the last one that the site sent."""
    time: float = 0.0
    nonce: str = Field(default="", max_length=64)
    activity: str = Field(default="", max_length=40)

    @classmethod
    def read(cls, token: str) -> Self:
        """Raises NotAuthentic unless the statement's own `key` signed it."""
        try:
            text, signature = (b64decode(part, validate=True) for part in token.split("."))
            statement = cls.model_validate_json(text)
        except ValueError as error:
            raise NotAuthentic("it bears no signature that can be read") from error
        verify(statement.key, signature, _DOMAIN + text)
        return statement

    def require(self, purpose: str, body: bytes) -> None:
        if self.purpose != purpose or self.digest != digest(body):
            raise NotAuthentic("it is not what was signed")


def sign_statement(key: PrivateKey, purpose: str, body: bytes, **details: str | float) -> str:
    """A signed statement about `body`, as one line of ASCII. `details` are its further fields."""
    basics = {"key": public_pem(key.public_key()), "purpose": purpose, "digest": digest(body)}
    statement = Statement.model_validate({**basics, "version": VERSION, **details})
    text = statement.model_dump_json(exclude_defaults=True).encode()
    return f"{b64encode(text).decode()}.{b64encode(sign(key, _DOMAIN + text)).decode()}"


def enclose(token: str, body: bytes) -> bytes:
    """A message with its statement in front, for a route that has no headers."""
    return token.encode() + b"\n" + body


def open_enclosed(enclosed: bytes, purpose: str) -> tuple[Statement, bytes]:
    """The inverse of `enclose`. Raises NotAuthentic unless the statement is for this body and purpose."""
    token, _, body = enclosed.partition(b"\n")
    statement = Statement.read(token.decode("latin-1"))
    statement.require(purpose, body)
    return statement, body


def sign(key: PrivateKey, message: bytes) -> bytes:
    return key.sign(message, ec.ECDSA(hashes.SHA256()))


def verify(key: str, signature: bytes, message: bytes) -> None:
    try:
        _load(key).verify(signature, message, ec.ECDSA(hashes.SHA256()))
    except (InvalidSignature, UnsupportedAlgorithm, ValueError) as error:
        raise NotAuthentic("the signature is wrong") from error


def digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()


def public_pem(key: ec.EllipticCurvePublicKey) -> str:
    layout = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(serialization.Encoding.PEM, layout).decode().strip()


@lru_cache(maxsize=256)
def _load(pem: str) -> ec.EllipticCurvePublicKey:
    key = serialization.load_pem_public_key(pem.encode())
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise ValueError("not a key on an elliptic curve")
    return key
