import pytest

from tests.support.captures import give_rules, record
from tests.support.scripted_car import ScriptedCar
from vehiclelogger.capture.cutter import Cutter
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool


@pytest.fixture
def car(transactional_db, services):
    return ScriptedCar("van")


@pytest.fixture
def cut(tmp_path):
    """Gives a drive, and the clips that a rule named `takeover` cuts from it."""

    def cut(*takeovers_s, **streams):
        home = CarHome(tmp_path / str(len(list(tmp_path.iterdir()))))
        give_rules(home, {"trigger": "takeover"})
        record(spool := Spool(home.spool), max(takeovers_s) + 3, takeovers_s=takeovers_s, **streams)
        Cutter(home, spool, spool.make_room).cut()
        return [run.reader() for run in sorted(spool.runs(), key=lambda run: run.header.start_ns)]

    return cut
