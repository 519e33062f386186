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
from vehiclelogger.sync.uplink import Uplink, problem_of
from vehiclelogger.sync.upload import Uploader

_PATIENCE_S = 20
_VERIFYING_PATIENCE_S = 180
_MOST_RESTARTS = 2


def catch_up(home: CarHome, on_progress: Callable[[float, float], None]) -> Report:
    """Return once the platform has confirmed every file that may go, and the car has taken its assigned model."""
    identity, spool = Identity.require(home), Spool(home.spool)
    uploader = Uploader(spool, LinkPolicy(home))
    spool.recover()
    with identity.client(home) as client:
        report = check_in(home, identity, client, spool)
        if not uploader.has_work():
            return report
        with Uplink(home) as uplink:
            left, moved_s = report.pending_bytes, time.monotonic()
            while uploader.has_work():
                uplink.tend()
                now_left, problem = spool.backlog().bytes, problem_of(home, "upload")
                if now_left != left or (not problem and uploader.has_unsent()):
                    left, moved_s = now_left, time.monotonic()
                elif time.monotonic() - moved_s > (_PATIENCE_S if problem else _VERIFYING_PATIENCE_S):
                    raise FleetloopError(
                        problem or "All is sent, but the platform is not verifying it. Check its workers."
                    )
                if uplink.restarts > _MOST_RESTARTS:
                    raise FleetloopError("The upload worker keeps stopping. Its messages above say why.")
                on_progress(report.pending_bytes - left, report.pending_bytes)
                time.sleep(0.1)
        # The worker may have been stopped just short of it.
        uploader.end_spent_permission()
        return check_in(home, identity, client, spool)
