"""The coordinator's certificate authority and TLS certificate."""

import ipaddress
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedsurv_common.enrolment import OWN_AUTHORITY
from fedsurv_common.errors import FedsurvError

AUTHORITY_DAYS = 3650
SERVER_DAYS = 397


def new_authority() -> bytes:
    """A private key and its self-signed certificate, in one PEM file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(OWN_AUTHORITY)
    usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _draft(name, name, key, AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    return _bundle(key, certificate)


def issue(authority: bytes, host: str, days: int = SERVER_DAYS) -> bytes:
    """A new private key and its certificate for `host`, in one PEM file."""
    signer = private_key(authority)
    key = ec.generate_private_key(ec.SECP256R1())
    try:
        subject: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        subject = x509.DNSName(host)
    certificate = (
        _draft(_name("fedsurv coordinator"), x509.load_pem_x509_certificate(authority).subject, key, days)
        .add_extension(x509.SubjectAlternativeName([subject]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
        .sign(signer, hashes.SHA256())
    )
    return _bundle(key, certificate)


def new_key() -> bytes:
    return _private_pem(ec.generate_private_key(ec.SECP256R1()))


def private_key(bundle: bytes) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(bundle, password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def public_part(bundle: bytes) -> str:
    """The certificates of a PEM file, without any private key that it holds."""
    try:
        certificates = x509.load_pem_x509_certificates(bundle)
    except ValueError as error:
        raise FedsurvError("The authority's file holds no certificate. It must be in PEM format.") from error
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates).decode()


def expiry(bundle: bytes) -> datetime:
    """When the first certificate of a PEM file ends."""
    try:
        return x509.load_pem_x509_certificate(bundle).not_valid_after_utc
    except ValueError as error:
        raise FedsurvError("The certificate is damaged. Run `fedsurv coordinator renew`.") from error


def server_context(bundle: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(bundle, password="")
    return context


def check(bundle: Path, authority: str | None, host: str) -> None:
    """Shake hands in memory as a site would, so that a bad certificate fails here and not there."""
    to_server = ssl.MemoryBIO()
    to_client = ssl.MemoryBIO()
    try:
        server = server_context(bundle).wrap_bio(to_server, to_client, server_side=True)
    except ssl.SSLError as error:
        raise FedsurvError(
            "The certificate and key cannot be used. Both must be in PEM format, belong together, "
            "and have no password."
        ) from error
    client = ssl.create_default_context(cadata=authority).wrap_bio(to_client, to_server, server_hostname=host)
    try:
        for side in (client, server) * 3:  # Three turns each complete any TLS handshake.
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLCertVerificationError as error:
        raise FedsurvError(
            f"Sites would refuse this certificate: {error.verify_message.rstrip('.')}. It must be for "
            f"{host}, in date, followed by its intermediates, and signed by a public authority or the one "
            "that `coordinator init --authority` names."
        ) from error


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),  # Sites' clocks may lag.
        not_valid_after=now + timedelta(days=days),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _bundle(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    return _private_pem(key) + certificate.public_bytes(serialization.Encoding.PEM)


def _private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    layout = serialization.PrivateFormat.PKCS8
    return key.private_bytes(serialization.Encoding.PEM, layout, serialization.NoEncryption())
