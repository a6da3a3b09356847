"""Self-signed TLS certificates, for the console and for a hub's broker."""

from collections.abc import Iterable
from datetime import datetime


def self_signed_pair(title: str, hosts: Iterable[str], start: datetime, end: datetime) -> tuple[bytes, bytes]:
    """A server's certificate and its key, in PEM form."""
    from cryptography import x509  # Every process imports this module, and few ever need these.
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, title)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, end)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, SHA256())
    )
    return certificate.public_bytes(Encoding.PEM), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def broker_certificate(host: str = "hub.invalid") -> tuple[str, str]:
    """The certificate and key of a hub's own broker. Invitations carry it, and doors trust no other.

    It is valid at any time, as a door may not know the time.
    """
    certificate, key = self_signed_pair("doorvault hub", [host], datetime(1970, 1, 1), datetime(9999, 12, 31))
    return certificate.decode(), key.decode()
