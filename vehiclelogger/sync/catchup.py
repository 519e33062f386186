"""Waits in the foreground for what the worker otherwise does unnoticed."""

import time
from collections.abc import Callable

from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.sync.checkin import check_in
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.sync.protocol import Report
from vehiclelogger.sync.uplink import Uplink, problems
from vehiclelogger.sync.upload import Uploader

_PATIENCE_S = 20


def catch_up(home: CarHome, on_progress: Callable[[float, float], None]) -> Report:
    """Return once the platform has confirmed every file that may go, and the car has taken its assigned model."""
    identity, spool = Identity.require(home), Spool(home.spool)
    uploader = Uploader(spool, LinkPolicy(home))
    spool.recover()
    with identity.client() as client:
        report = check_in(home, identity, client, spool)
        if not uploader.has_work():
            return report
        with Uplink(home) as uplink:
            left, moved_s = report.pending_bytes, time.monotonic()
            while uploader.has_work():
                uplink.tend()
                if (now_left := spool.backlog().bytes) != left or not problems(home):
                    left, moved_s = now_left, time.monotonic()
                elif time.monotonic() - moved_s > _PATIENCE_S:
                    raise FleetloopError(" ".join(problems(home)))
                on_progress(report.pending_bytes - left, report.pending_bytes)
                time.sleep(0.1)
        return check_in(home, identity, client, spool)
