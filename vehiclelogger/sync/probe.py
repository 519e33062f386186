"""A test upload, along the way that real ones take."""

import os
import time
from contextlib import closing

from vehiclelogger.home import CarHome
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.transfer import Transfer

_PROBE_BYTES = 2**19


def probe_upload(home: CarHome) -> float:
    """Return the speed in Mbit/s, or raise FleetloopError with what stood in the way."""
    identity = Identity.require(home)
    with identity.client(home) as client, closing(Transfer(client.store_trust)) as transfer:
        parts = client.plan_probe(_PROBE_BYTES).parts
        started_s = time.monotonic()
        transfer.send(parts, lambda size, _: os.urandom(size))
        return _PROBE_BYTES * 8 / 1e6 / (time.monotonic() - started_s)
