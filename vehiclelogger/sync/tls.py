"""TLS that judges a certificate's dates by the car's trusted time, and not by a clock that may say 1970."""

import functools
import ssl
from collections.abc import Iterator

from cryptography import x509

from vehiclelogger.sync.trusted_time import TrustedTime

_NO_CHECK_TIME = 0x200000
"""OpenSSL's X509_V_FLAG_NO_CHECK_TIME. Python can neither name it nor give OpenSSL another time."""


# Loading the system's authorities costs more than a check-in does.
@functools.lru_cache(maxsize=8)
def trust(clock: TrustedTime, ca: str | None, *, public: bool) -> ssl.SSLContext:
    """Trust the private authority `ca`, if there is one, and the system's authorities too if `public`."""

    class Socket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            _check_dates(self, clock)

    context = ssl.create_default_context(cadata=None if public else ca)
    if ca and public:
        context.load_verify_locations(cadata=ca)
    context.verify_flags |= _NO_CHECK_TIME
    context.sslsocket_class = Socket
    return context


def _check_dates(connection: ssl.SSLSocket, clock: TrustedTime) -> None:
    now = clock.now()
    for certificate in _chain(connection):
        if certificate.not_valid_after_utc < now.time:
            fault = f"expired on {certificate.not_valid_after_utc:%Y-%m-%d}"
        # The other sources may lag by weeks, as a clock does that stands still while the car is off.
        elif now.source == "GNSS" and now.time < certificate.not_valid_before_utc:
            fault = f"is not valid before {certificate.not_valid_before_utc:%Y-%m-%d}"
        else:
            continue
        raise ssl.SSLCertVerificationError(ssl.SSL_ERROR_SSL, f"its certificate {fault}, and it is {now}")


def _chain(connection: ssl.SSLSocket) -> Iterator[x509.Certificate]:
    # Python makes this public only in 3.13.
    for certificate in vars(connection)["_sslobj"].get_verified_chain():
        yield x509.load_pem_x509_certificate(certificate.public_bytes().encode())
