import subprocess
import sys
from uuid import uuid4

import pytest

from tests.support.runs import make_run
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Receipt, Spool
from vehiclelogger.status import car_status, measure_storage

VIDEO, SIGNALS = "segments/00000/camera-front.mcap", "segments/00000/signals.mcap"


@pytest.fixture
def status_with(tmp_path, monkeypatch):
    home, run_id = CarHome(tmp_path), uuid4()
    spool = Spool(home.spool)
    run = make_run(spool.folder_for(run_id), seconds=5, id=run_id)
    rate = sum(file.size for file in run.files()) / 5

    def status(spare_s, states):
        monkeypatch.setattr(spool, "spare_bytes", lambda: round(spare_s * rate))
        spool.runs()[0].save_receipt(Receipt(files=states))
        return car_status(home, measure_storage(home, spool))

    return status


def test_time_left_follows_the_recorded_rate_and_the_warning_comes_early(status_with):
    roomy, tight = status_with(7200, {}), status_with(1800, {})
    assert (roomy["disk_seconds_left"], roomy["problems"]) == (pytest.approx(7200, rel=0.03), [])
    assert "has room for 29 min" in tight["problems"][0]


def test_confirmed_files_count_as_free(status_with):
    assert "disk is full" in status_with(0, {})["problems"][0]
    assert status_with(0, {VIDEO: "confirmed", SIGNALS: "confirmed"})["disk_seconds_left"] == pytest.approx(5, rel=0.03)


def test_a_damaged_file_is_named_and_is_not_waiting(status_with):
    status = status_with(7200, {VIDEO: "damaged"})
    assert status["damaged_files"][0].endswith(VIDEO)
    assert (status["pending_files"], status["problems"][0][:14]) == (1, "1 damaged file")


def test_the_command_line_loads_nothing_heavy_until_a_command_needs_it():
    code = "import sys, vehiclelogger.cli; print(*{'numpy', 'pydantic', 'av', 'can'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
