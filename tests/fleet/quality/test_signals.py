import numpy as np
import pytest

from fleet.quality.selectors import findings_of
from fleet.runs.declaring import declare_run
from fleet.runs.importing import import_folder
from tests.support.drives import fixes, samples, write_run
from tests.support.runs import ORIGIN_NS
from vehiclelogger.importers import import_run
from vehiclelogger.runs.manifest import Vehicle
from vehiclelogger.runs.timing import ClockMap
from vehiclelogger.units import NS_PER_MS, NS_PER_S

SECONDS = np.arange(0, 130, 0.1)
STEERING, SPEED = 0.2 * np.sin(SECONDS / 3), 15 + 5 * np.sin(SECONDS / 8)
NORTH_M = np.cumsum(SPEED) / 10


def held(values, start_s, end_s):
    return np.where((start_s <= SECONDS) & (end_s > SECONDS), values[np.searchsorted(SECONDS, start_s)], values)


def drive(steering=STEERING, speed=SPEED, rows=slice(None)):
    return samples("steering", SECONDS[rows], steering[rows]), samples("speed", SECONDS[rows], speed[rows])


def summary(run):
    return [
        (each.text, each.start_s and round(each.start_s), each.end_s and round(each.end_s)) for each in findings_of(run)
    ]


def retimed(run, **clocks):
    header = run.header
    return declare_run(
        header=header.model_copy(update={"timing": header.timing.model_copy(update={"clocks": clocks})}), vehicle=None
    )


def test_pedals_that_are_not_pressed_and_a_steady_speed_are_not_stuck(ingested):
    pedals = samples("brake", SECONDS, 0), samples("throttle", SECONDS, 0.14)

    run = ingested(*drive(speed=np.full(len(SECONDS), 25.0)), *pedals, fixes(SECONDS, 25 * SECONDS, 25.2))

    assert (run.quality, findings_of(run)) == ("clean", [])


def test_a_real_cars_minute_is_clean_and_as_long_as_its_path(db, services, data, tmp_path):
    import_run([data / "rav4/segment"], tmp_path / "run", profile=data / "rav4/profile.toml")
    path_m = np.linalg.norm(np.diff(np.load(data / "rav4/segment/global_pose/frame_positions"), axis=0), axis=1).sum()

    run = import_folder(folder=tmp_path / "run")

    assert (run.quality, findings_of(run)) == ("clean", [])
    assert run.distance_m == pytest.approx(path_m, rel=0.02)


def test_stuck_steering_is_one_finding_across_segments(ingested):
    run = ingested(*drive(steering=held(STEERING, 48, 125)))

    assert summary(run) == [("The steering signal is stuck at one value for 1 min 17 s, while the car moves.", 48, 125)]
    assert run.quality == "bad"


def test_a_gamepad_at_rest_is_not_stuck(ingested):
    assert (
        ingested(*drive(steering=held(STEERING, 0, 50)), vehicle=Vehicle(steering_unit="normalised")).quality == "clean"
    )


@pytest.mark.parametrize("gps", [fixes(SECONDS, NORTH_M, SPEED), []], ids=["by GPS", "by its leap"])
def test_a_stuck_speed_is_found(ingested, gps):
    (finding,) = findings_of(ingested(*drive(speed=held(SPEED, 62, 86)), gps))

    assert (finding.kind, finding.start_s, finding.end_s) == ("stuck", 62, 86)


def test_a_throttle_that_stays_down_while_the_car_stands_is_stuck(ingested):
    run = ingested(*drive(speed=0 * SPEED), samples("throttle", SECONDS, held(0.5 + STEERING, 10, 50)))

    assert summary(run) == [("The throttle signal is stuck at one value for 40 s, while the car stands.", 10, 50)]


def test_time_lost_between_files_is_one_sentence_but_a_sleeping_bus_is_none(ingested):
    rows = (SECONDS < 55) | (SECONDS >= 123)

    assert summary(ingested(*drive(rows=rows))) == [("No speed or steering was recorded for 1 min 8 s.", 55, 123)]
    assert summary(ingested(*drive(speed=np.clip(abs(SECONDS - 89) - 36, 0, 10), rows=rows))) == []


def test_a_bus_that_dies_while_driving_is_a_gap_to_the_end(ingested):
    run = ingested(*drive(rows=SECONDS < 100), fixes(SECONDS, NORTH_M, SPEED))

    assert summary(run) == [("No speed or steering was recorded for 30 s.", 100, 130)]


def test_gps_jumps_are_found_and_a_tunnel_is_none(ingested):
    north_m = NORTH_M + 300 * np.isin(np.arange(len(SECONDS)), [0, 700])
    rows = (SECONDS < 90) | (SECONDS > 115)

    run = ingested(fixes(SECONDS[rows], north_m[rows], SPEED[rows]))

    assert summary(run) == [
        ("The GPS position jumps by 298 m.", 0, 0),
        ("The GPS position jumps 2 times, by up to 302 m.", 70, 70),
    ]
    assert (run.latitude_deg, run.longitude_deg) == pytest.approx((48, 11), abs=1e-4)


def test_distance_comes_from_the_speed_or_else_from_gps(ingested):
    wander_m = np.random.default_rng(0).normal(0, 0.2, 130)

    assert ingested(*drive(), fixes(SECONDS, 0 * NORTH_M, 0)).distance_m == pytest.approx(NORTH_M[-1], rel=1e-3)
    assert ingested(fixes(SECONDS[::10], NORTH_M[::10], SPEED[::10])).distance_m == pytest.approx(NORTH_M[-1], rel=0.01)
    assert ingested(fixes(SECONDS[::10], NORTH_M[::10])).distance_m == pytest.approx(NORTH_M[-1], rel=0.01)
    assert ingested(fixes(SECONDS[::10], wander_m)).distance_m < 2


def test_findings_follow_a_revised_timing_and_tell_of_its_quality(ingested):
    run = ingested(*drive(steering=held(STEERING, 10, 40)))
    jump_ns = ORIGIN_NS + 90 * NS_PER_S
    knots = (ORIGIN_NS, 0), (jump_ns, 0), (jump_ns, 37 * NS_PER_S)

    assert summary(retimed(run, can=ClockMap(latency_ns=2 * NS_PER_S, knots=knots, jitter_ns=45 * NS_PER_MS))) == [
        ("The times of can are uncertain by 45 ms, as it delivers unevenly.", None, None),
        ("The steering signal is stuck at one value for 30 s, while the car moves.", 8, 38),
        ("The clock of can jumped by 37.00 s. The run's times make up for it.", 90, 90),
    ]


def test_a_file_that_is_still_in_the_car_is_no_gap_and_counts_once_when_it_comes(db, services, tmp_path):
    write_run(tmp_path / "run", *drive())
    late = tmp_path / "run/segments/00001/signals.mcap"
    late.rename(tmp_path / "aside")

    run = import_folder(folder=tmp_path / "run")
    assert (run.quality, findings_of(run)) == ("unchecked", [])

    (tmp_path / "aside").rename(late)
    import_folder(folder=tmp_path / "run")
    run.files.update(state="missing")
    run = import_folder(folder=tmp_path / "run")
    assert (run.quality, run.distance_m) == ("clean", pytest.approx(NORTH_M[-1], rel=1e-3))
