"""The mail server, as the operator names it in SMTP_URL."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.addresses import is_loopback

_PORTS = {"smtp": 587, "smtps": 465}


@dataclass(frozen=True)
class MailServer:
    host: str = ""
    port: int = 0
    user: str = ""
    password: str = field(default="", repr=False)
    tls: bool = False
    starttls: bool = False

    @classmethod
    def from_url(cls, text: str) -> Self:
        """Only a server on this machine is spoken to without encryption."""
        if not text:
            return cls()
        try:
            url = urlsplit(text)
            if not url.hostname:
                raise ValueError
            usual_port, tls = _PORTS[url.scheme], url.scheme == "smtps"
            user, password = unquote(url.username or ""), unquote(url.password or "")
            starttls = not (tls or is_loopback(url.hostname))
            return cls(url.hostname, url.port or usual_port, user, password, tls, starttls)
        except (ValueError, KeyError):
            raise FleetloopError("SMTP_URL cannot be read. Write it as smtp://USER:PASSWORD@HOST:PORT.") from None
