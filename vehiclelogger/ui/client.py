"""Calls the running logger from the command line. It uses the standard library alone, to start quickly."""

import json
import time
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any

from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome

OWN_REQUEST_HEADER = "X-Vehiclelogger"
"""Every call carries it: `page`, or the id of the logger that is meant, since another may have its port by now."""

_START_UP_S = 8
_PATIENCE_S = 120


class NotRunningError(FleetloopError):
    def __init__(self) -> None:
        super().__init__("The logger is not running. Start it with `vehiclelogger run`.")


def wait_for_logger(home: CarHome) -> None:
    """Give a logger that was started a moment ago the time to come up."""
    deadline_s = time.monotonic() + _START_UP_S
    while time.monotonic() < deadline_s:
        with suppress(NotRunningError):
            ask_logger(home, "GET", "status")
            return
        time.sleep(0.1)


def ask_logger(home: CarHome, method: str, action: str, **body: object) -> Any:
    if not home.control.exists():
        raise NotRunningError
    from http.client import HTTPConnection, HTTPException  # It loads TLS and e-mail, which `--help` can do without.

    try:
        address = json.loads(home.control.read_bytes())
        with closing(HTTPConnection("127.0.0.1", address["port"], timeout=_PATIENCE_S)) as connection:
            connection.request(method, f"/api/{action}", json.dumps(body), {OWN_REQUEST_HEADER: address["instance"]})
            response = connection.getresponse()
            answer = json.load(response)
    except (FileNotFoundError, ConnectionError, HTTPException, ValueError) as error:
        raise NotRunningError from error
    if response.status == HTTPStatus.GONE:
        raise NotRunningError
    if response.status != HTTPStatus.OK:
        raise FleetloopError(answer["detail"])
    return answer
