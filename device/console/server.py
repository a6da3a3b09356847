"""The console's web server. It listens on loopback, or with a certificate on every address and only over TLS."""

from __future__ import annotations

import datetime
import os
import re
import socket
import ssl
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from device.certificates import self_signed_pair
from device.console.guards import BODY_BYTES, UPLOAD_BYTES
from device.errors import DoorvaultError
from device.store.folder import Folder

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

    from flask import Flask

THREADS = 8
CERTIFICATE_DAYS = 825
"""The longest that Apple's devices accept."""


def certificate_file(folder: Folder) -> Path:
    return folder.root / "console.pem"


def listen(app: Flask, port: int, certificate: Path | None = None) -> wsgi.Server:
    """A server that is bound to its port, and ready to `serve`."""
    address = "0.0.0.0" if certificate else "127.0.0.1"
    server = wsgi.Server(
        (address, port), _draining(app), numthreads=THREADS, server_name="doorvault", request_queue_size=64
    )
    server.max_request_header_size, server.max_request_body_size = 32 << 10, 4 * UPLOAD_BYTES
    if certificate:
        server.ssl_adapter = BuiltinSSLAdapter(str(certificate), str(certificate))
    try:
        server.prepare()
    except OSError:
        raise DoorvaultError(f"cannot listen on port {port}; choose another with --port") from None
    return server


def _draining(app: Flask) -> WSGIApplication:
    """Discards a refused request's body in small pieces. Cheroot would read it whole, which could fill the memory."""

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        statuses = []

        def start(status: str, *rest: Any) -> Any:
            statuses.append(status)
            return start_response(status, *rest)

        body = app(environ, start)
        if environ.get("CONTENT_LENGTH") and not statuses[-1].startswith("413"):  # After a 413 it hangs up instead.
            while environ["wsgi.input"].read(BODY_BYTES):
                pass
        return body

    return answer


def inspect(pem: bytes) -> tuple[list[str], str]:
    """The host names and SHA-256 fingerprint of a certificate that comes with its key."""
    from cryptography import x509  # A console on loopback has no certificate, and is smaller without this.
    from cryptography.hazmat.primitives import hashes

    try:
        with os.fdopen(os.memfd_create("pem"), "wb", buffering=0) as file:
            file.write(pem)
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
        certificate = x509.load_pem_x509_certificate(pem)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ssl.SSLError, ValueError, x509.ExtensionNotFound):
        raise DoorvaultError(
            "give one PEM file with a certificate that names its hosts, and its unencrypted key"
        ) from None
    hosts = [name.lower() for name in names.get_values_for_type(x509.DNSName)]
    return hosts, certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def self_signed(names: Sequence[str]) -> bytes:
    if wrong := [name for name in names if not re.fullmatch(r"[A-Za-z0-9.-]{1,253}", name)]:
        raise DoorvaultError(f"{wrong[0]} is not a host name")
    own, now = socket.gethostname().partition(".")[0], datetime.datetime.now(datetime.UTC)
    hosts = dict.fromkeys([*names, f"{own}.local", own, "localhost"])
    start, end = now - datetime.timedelta(1), now + datetime.timedelta(CERTIFICATE_DAYS - 1)
    return b"".join(self_signed_pair("doorvault", hosts, start, end))
