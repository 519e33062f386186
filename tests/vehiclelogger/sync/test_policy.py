import os
from datetime import date
from uuid import uuid4

import pytest

from tests.support.runs import ORIGIN_NS, make_run
from vehiclelogger.home import CarHome
from vehiclelogger.profile import UploadSection
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.manifest import Capture
from vehiclelogger.sync import policy


@pytest.mark.parametrize(("answer", "metered"), [(0, False), (1, True), (2, False), (3, True), (4, False)])
def test_network_manager_says_whether_the_link_is_metered(tmp_path, monkeypatch, answer, metered):
    (tmp_path / "busctl").write_text(f"#!/bin/sh\necho u {answer}")
    (tmp_path / "busctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(policy, "_NETWORK_MANAGER", tmp_path)
    assert policy.LinkPolicy(CarHome(tmp_path)).carries_video() != metered


class Car:
    """With one clip, one run that a reviewer wants, one with a driver's mark, and one more."""

    def __init__(self, folder):
        home = CarHome(folder)
        self.spool, self.policy = Spool(home.spool), policy.LinkPolicy(home)
        facts = {"clip": {"capture": Capture(rule="a", source=uuid4())}, "marked": {"marks_ns": [ORIGIN_NS]}}
        for name in ("other", "marked", "wanted", "clip"):
            run_id = uuid4()
            make_run(self.spool.folder_for(run_id), seconds=0.2, id=run_id, name=name, **facts.get(name, {}))
            if name == "wanted":
                self.policy.want_video([run_id])

    def may_go(self):
        terms = self.policy.terms()
        files = [(run, file) for run in self.spool.runs() for file in run.files("missing") if terms.admits(run, file)]
        return " ".join(kind.name.lower().removesuffix("_video") for kind in sorted({terms.kind(*f) for f in files}))


@pytest.fixture
def car(tmp_path):
    return Car(tmp_path)


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({}, "clip signals wanted marked other"),
        ({"metered": True}, "clip signals wanted"),
        ({"video": "on_request"}, "clip signals wanted marked"),
        ({"mb_per_day": 0}, "clip wanted"),
        ({"mb_per_month": 0, "clip_mb_per_day": 0}, "wanted"),
    ],
)
def test_what_may_go_until_the_driver_lets_everything(car, settings, kinds):
    car.policy.configure(UploadSection(**{"metered": False} | settings))
    assert car.may_go() == kinds
    car.policy.allow_video(True)
    assert car.may_go() == "clip signals wanted marked other"


def test_a_budget_is_renewed_each_day_and_month_and_a_wrong_clock_wipes_no_count(car, monkeypatch):
    car.policy.configure(UploadSection(mb_per_day=10, mb_per_month=15, clip_mb_per_day=2))

    def left_on(*day):
        monkeypatch.setattr(car.policy, "_today", lambda: date(*day))
        return car.policy.terms().budget_bytes / 1e6, car.policy.terms().allowance_bytes / 1e6

    assert left_on(2027, 1, 30) == (10, 2)
    car.policy.spend(10**7, on_allowance=False)
    car.policy.spend(10**6, on_allowance=True)
    assert left_on(1970, 1, 1) == (10, 2)
    car.policy.spend(1, on_allowance=False)
    assert [left_on(2027, 1, 30), left_on(2027, 1, 31), left_on(2027, 2, 1)] == [(0, 1), (4, 2), (10, 2)]


@pytest.mark.parametrize("delete", [False, True])
def test_a_full_disk_costs_unsent_video_only_if_the_profile_says_so_and_nobody_asked(car, monkeypatch, delete):
    car.policy.configure(UploadSection(video="on_request", delete_unsent_video=delete))
    monkeypatch.setattr(car.spool, "spare_bytes", lambda: 0)
    car.spool.make_room(car.policy.forfeit)
    files = [(run, file) for run in car.spool.runs() for file in run.header.manifest.files]
    gone = [(run.header.manifest.name, file.track) for run, file in files if not run.has(file)]
    assert gone == [("other", "camera-front")] * delete
