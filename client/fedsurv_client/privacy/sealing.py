"""Authenticated encryption, by AES-GCM, of what a site writes for none but itself to read."""

import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


def encrypt(key: bytes, contents: bytes, associated_data: bytes = b"") -> bytes:
    """A random nonce, followed by the ciphertext and its tag."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, contents, associated_data)


def decrypt(key: bytes, sealed: bytes, associated_data: bytes = b"") -> bytes:
    """Raises ValueError unless `encrypt` made `sealed` with the same key and associated data."""
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], associated_data)
    except InvalidTag as error:
        raise ValueError("it was sealed otherwise, or has been changed") from error
