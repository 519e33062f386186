"""Joins a car to a platform."""

import shutil
import ssl
from pathlib import Path

import httpx

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Receipt, Spool
from vehiclelogger.sync.client import PlatformClient
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.trusted_time import TrustedTime


def enrol(home: CarHome, url: str, code: str, ca: Path | None = None) -> Identity:
    url, authority = _checked(url), _authority(ca) if ca else None
    # The code works once, so find out first whether its answer can be kept.
    make_folder(home.root)
    with PlatformClient(url, TrustedTime(home), ca=authority) as client:
        enrolment = client.enrol(code)
    identity = Identity(url=url, ca=authority, **dict(enrolment))
    # Another platform has other keys, and has confirmed nothing.
    shutil.rmtree(home.trust, ignore_errors=True)
    for run in Spool(home.spool).runs():
        run.save_receipt(Receipt())
    identity.save(home)
    return identity


def _authority(path: Path) -> str:
    try:
        pem = path.read_text("ascii")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ValueError, ssl.SSLError) as error:
        raise FleetloopError(f"{path} is no certificate. Give the authority's certificate in PEM form.") from error
    return pem


def _checked(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise FleetloopError(
            f"{text} is not the platform's address. Give it in full, such as https://fleet.example.org."
        )
    return str(url).rstrip("/")
