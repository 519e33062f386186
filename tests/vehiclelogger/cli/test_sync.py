"""`sync` and doctor's test upload, against the platform's API and the real store."""

from uuid import uuid4

from fleet.vehicles.services import add_vehicle
from tests.support.car import Logger
from tests.support.runs import make_run
from vehiclelogger.doctor.computer import check_platform
from vehiclelogger.profile import UploadSection
from vehiclelogger.sync.enrol import enrol
from vehiclelogger.sync.policy import LinkPolicy


def test_sync_says_that_video_waits_on_a_metered_link_and_sends_it_when_told(services, live_server, tmp_path):
    logger, run_id = Logger(tmp_path), uuid4()
    enrol(logger.home, live_server.url, add_vehicle(name="van")[1])
    assert [finding.verdict for finding in check_platform(logger.home)] == ["ok", "ok"]
    make_run(logger.home.spool / str(run_id), seconds=1, id=run_id, vehicle_name="van")
    LinkPolicy(logger.home).configure(UploadSection(metered=True))
    assert "of video waits" in logger.attempt("sync").stderr
    assert "Everything is uploaded" in logger.attempt("sync", "--metered-ok").stderr
    assert not LinkPolicy(logger.home).carries_video()
