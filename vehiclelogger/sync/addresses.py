import ipaddress
from contextlib import suppress


def is_loopback(host: str) -> bool:
    """Whether it is this machine, the one place that a credential may go to without TLS."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
