"""The TLS certificate of a hub's own broker. Invitations carry it, and doors trust no other."""

from datetime import datetime


def make_certificate(host: str = "hub.invalid") -> tuple[str, str]:
    """A certificate and its key, in PEM form. It is valid at any time, as a door may not know the time."""
    from cryptography import x509  # Every process imports this module, and few ever need these.
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=doorvault hub")
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1970, 1, 1),
        not_valid_after=datetime(9999, 12, 31),
    ).add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.sign(key, SHA256()).public_bytes(Encoding.PEM).decode(), private.decode()
