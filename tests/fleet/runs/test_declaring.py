from uuid import uuid4

import pytest

from fleet.runs.models import Run
from fleet.runs.rigs import rig_key
from fleet.vehicles.signals import rig_changed
from tests.support.scripted_car import ScriptedCar, header_of, revised
from vehiclelogger.runs.manifest import Camera, Manifest, Vehicle
from vehiclelogger.runs.timing import Timing, Utc

FIRST, SECOND = "segments/00000/signals.mcap", "segments/00001/signals.mcap"


@pytest.fixture
def car(db):
    return ScriptedCar("rav4")


def test_declaring_again_adds_files_and_revises_the_timing(car):
    early = header_of({FIRST: b"a"}, state="open")
    car.declare(early)
    later = revised(early, files=header_of({SECOND: b"b"}).manifest.files, state="closed")
    later = later.model_copy(update={"timing": Timing(origin_ns=5, utc=Utc(start_ns=10**18, source="gnss"))})

    assert car.declare(later).json() == {"files": {FIRST: "missing", SECOND: "missing"}}
    run = Run.objects.get()
    assert [file.path for file in run.header.manifest.files] == [FIRST, SECOND]
    assert (run.header.timing, run.started_at.year, run.has_ended) == (later.timing, 2001, True)


def test_a_declared_file_never_changes(car):
    header = header_of({FIRST: b"a"})
    car.declare(header)
    response = car.declare(revised(header, files=header_of({FIRST: b"b", SECOND: b"c"}).manifest.files))
    assert response.status_code == 400
    assert FIRST in response.json()["detail"]
    assert Run.objects.get().header == header


def test_a_late_declaration_does_not_reopen_a_run(car):
    header = header_of({FIRST: b"a"})
    car.declare(header)
    assert car.declare(revised(header, state="open")).status_code == 200
    assert Run.objects.get().has_ended


def test_a_run_cannot_move_to_another_drive_or_id(car):
    header = header_of({FIRST: b"a"})
    car.declare(header)
    assert car.declare(revised(header, drive_id=uuid4())).status_code == 400
    assert car.declare(header, run_id=uuid4()).status_code == 400
    assert Run.objects.get().drive_id == header.manifest.drive_id


def test_a_car_reaches_only_its_own_runs(car):
    header, other = header_of({FIRST: b"a"}), ScriptedCar("other")
    car.declare(header)
    assert other.declare(revised(header, name="mine")).status_code == 403
    assert other.plan(header, FIRST).status_code == other.finish(header, FIRST).status_code == 404
    assert Run.objects.get().name == ""


def test_fields_of_a_later_release_survive(car):
    car.declare(header_of({}, weather="rain"))
    assert Run.objects.get().header.manifest.weather == "rain"


def test_a_vehicle_takes_the_rig_of_its_latest_run(car):
    changes = []

    def record(vehicle, **_):
        changes.append(vehicle.rig)

    rig_changed.connect(record)
    old, new = header_of({FIRST: b"a"}), header_of({FIRST: b"a"}, cameras={"front": Camera(width=64, height=48)})
    for header in (old, old, new, old, header_of({}, state="open")):
        car.declare(header)
    assert changes == [rig_key(old.manifest), rig_key(new.manifest)]


def test_a_rig_is_its_geometry_cameras_and_kind_and_not_its_names():
    kinds = [
        Manifest(),
        Manifest(simulated=True),
        Manifest(vehicle=Vehicle(wheelbase_m=2.7)),
        Manifest(vehicle=Vehicle(steering_ratio=15)),
        Manifest(vehicle=Vehicle(steering_unit="normalised")),
        Manifest(cameras={"front": Camera(width=64, height=48)}),
        Manifest(cameras={"front": Camera(width=64, height=64)}),
    ]
    assert len({rig_key(manifest) for manifest in kinds}) == len(kinds)
    assert rig_key(Manifest(name="a", driver="b", vehicle=Vehicle(model="c"))) == rig_key(Manifest())
