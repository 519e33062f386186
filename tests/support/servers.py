"""HTTP servers on loopback, also with a certificate from a private authority."""

import ipaddress
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def _issue(name, issuer, key, issuer_key, days, extension):
    first, last = (datetime.now(UTC) + timedelta(days=each) for each in days)
    subject, signer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, issuer))
    builder = x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number(), first, last)
    for each in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
    ):
        builder = builder.add_extension(each, critical=False)
    for each in extension:
        builder = builder.add_extension(each, critical=True)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def server_context(folder, *, days=(-1, 30), authority_days=(-900, 900), address="127.0.0.1"):
    """For a server at `address`, valid between these days from now. Its authority is written to `folder/ca.pem`."""
    authority, server = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signs = [x509.BasicConstraints(ca=True, path_length=None), x509.KeyUsage(*[False] * 5, True, *[False] * 3)]
    (folder / "ca.pem").write_bytes(_issue("ca", "ca", authority, authority, authority_days, signs))
    names = [x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])]
    key = server.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(_issue("server", "ca", server, authority, days, names) + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return context


@contextmanager
def serving(handler, context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # Clients that refuse it, or are killed, hang up.
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
