import numpy as np
import pytest

from tests.support.recordings import DBC, PROFILE
from tests.support.runs import UTC_NS, make_run, steering_at
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers import import_run
from vehiclelogger.runs.tables import RunTables


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return RunTables(make_run(tmp_path_factory.mktemp("run")))


def test_signals_are_aligned_to_frames_or_to_a_rate(tables):
    by_frame, by_rate = tables.aligned(), tables.arrays(["steering"], rate_hz=40)
    assert list(by_frame) == ["time_ns", "steering", "speed"]
    assert (len(by_frame), len(by_rate["time_ns"])) == (30, 117)
    for table in (by_frame, by_rate):
        np.testing.assert_allclose(table["steering"], steering_at(table["time_ns"] / 1e9), atol=1e-4)


def test_frames_come_with_their_signals(tables):
    (frame,) = tables.frames(start_ns=2 * 10**9, end_ns=2 * 10**9 + 1)
    assert frame.signals == {"steering": steering_at(2), "speed": 14}
    assert np.flatnonzero(frame.pixels[0, :, 0] > 150).mean() == pytest.approx(96 * (0.5 - steering_at(2)), abs=1.5)


def test_utc_keeps_its_nanoseconds_in_a_data_frame(tables):
    assert tables.dataframe("gps")["utc_ns"][1] == UTC_NS + 10**8
    assert tables.dataframe("can").empty


def run_with_can(folder, log, **decoding):
    for name, text in {"bus.log": log, "car.dbc": DBC, "car.toml": PROFILE}.items():
        (folder / name).write_text(text)
    import_run([folder / "bus.log"], folder / "run", **{key: folder / name for key, name in decoding.items()})
    return folder / "run"


def test_a_corrected_dbc_decodes_an_old_run_afresh(tmp_path):
    run = run_with_can(tmp_path, "(1.0) can0 025#0200\n", profile="car.toml")
    (corrected := tmp_path / "corrected.dbc").write_text(DBC.replace("0.5", "2"))
    assert RunTables.open(run, dbc=corrected).dataframe("steering")["value"].tolist() == [np.radians(4)]
    assert RunTables.open(run).dataframe("steering")["value"].tolist() == [np.radians(1)]


def test_a_run_of_raw_frames_can_be_given_a_profile_later(tmp_path):
    run = run_with_can(tmp_path, "(1.0) can0 025#0200\n")
    assert RunTables.open(run, profile=tmp_path / "car.toml").arrays(rate_hz=1)["steering"] == [np.radians(1)]


def test_a_message_needs_its_bus_named_only_if_two_buses_carry_it(tmp_path_factory):
    one = run_with_can(tmp_path_factory.mktemp("one"), "(1.0) can0 111#00\n(1.0) can1 025#0400\n", dbc="car.dbc")
    assert RunTables.open(one).dataframe("WHEEL.ANGLE")["value"].tolist() == [2]
    two = run_with_can(tmp_path_factory.mktemp("two"), "(1.0) can0 025#0200\n(1.0) can1 025#0400\n", dbc="car.dbc")
    with pytest.raises(FleetloopError, match=r"can0/WHEEL\.ANGLE or can1/WHEEL\.ANGLE"):
        RunTables.open(two).dataframe("WHEEL.ANGLE")
    assert RunTables.open(two).dataframe("can1/WHEEL.ANGLE")["value"].tolist() == [2]
