import json
import random
import tarfile

import numpy as np
import pytest

from tests.support.recordings import jpeg, shades
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.formats import donkey
from vehiclelogger.importers.source import Source


def record(index, **changes):
    return {"cam/image_array": f"{index}.jpg", "user/angle": 0.25, "user/throttle": 0.5, "user/mode": "user"} | changes


def catalog(*records):
    return "".join(
        json.dumps({"_index": index, "_timestamp_ms": 1_700_000_000_000 + 40 * index} | content) + "\n"
        for index, content in enumerate(records)
    )


def test_the_real_tub_is_normalised_left_positive_and_evenly_spaced(data, load):
    report = load(data / "donkey/tub.tar.gz")
    with tarfile.open(data / "donkey/tub.tar.gz") as tar:
        angles = [json.loads(line)["user/angle"] for line in tar.extractfile("tub/catalog_0.catalog")]
    steering = report.run.signal("steering")
    assert (-steering.values).tolist() == angles
    assert set(np.diff(steering.time_ns)) == {50_000_000}
    assert report.run.manifest.vehicle.steering_unit == "normalised"
    assert report.run.manifest.stream_counts()["camera/front"] == 1000
    assert report.run.timing.utc is None
    assert "--fps" in report.notes[0]


def test_a_tub_leaves_out_what_was_deleted_cut_off_or_steered_by_the_autopilot(write, load):
    records = [record(0), record(1), record(2, **{"user/mode": "local"}), record(3, **{"user/throttle": -1}), record(4)]
    tub = write("tub/catalog_0.catalog", catalog(*records)[:-20]).parent
    write("tub/manifest.json", '[]\n[]\n{}\n{}\n{"paths": ["catalog_0.catalog"], "deleted_indexes": [1]}\n')
    for index in range(5):
        write(f"tub/images/{index}.jpg", jpeg(20 + 20 * index))
    report = load(tub)
    assert shades(report.run) == [20, 60, 80]
    assert report.run.signal("steering").time_ns.tolist() == [0, 120_000_000]
    assert report.run.signal("brake").values.tolist() == [0, 1]
    assert [skipped.items for skipped in report.skipped] == [
        ["catalog_0.catalog line 5"],
        ["record 1"],
        ["steering of record 2"],
    ]


def test_a_version_1_tub_goes_in_the_order_of_its_numbers(write, load):
    for index in (2, 9, 10):
        write(f"tub/record_{index}.json", json.dumps(record(index, milliseconds=index * 50, **{"imu/acl_x": index})))
        tub = write(f"tub/{index}.jpg", jpeg(10 * index)).parent
    run = load(tub).run
    assert shades(run) == [20, 90, 100]
    assert run.signal("/imu/acl_x").time_ns.tolist() == [0, 350_000_000, 400_000_000]


def test_damaged_catalogs_are_never_fatal(write):
    chance, whole = random.Random(3), catalog(*map(record, range(20))).encode()
    for _ in range(100):
        content = bytearray(whole)
        for place in chance.sample(range(len(content)), 3):
            content[place : place + 1] = chance.choice([chance.randbytes(1), b"9" * 400, b"[" * 5000, b"e999", b"\n"])
        steering = donkey.read(Source(write("tub/catalog_0.catalog", bytes(content)).parent)).streams[1]
        assert sum(map(len, steering)) >= 14


def simulator_log(write, numbers="0.5,1,0,30", header=""):
    lines = []
    for stamp in ("2016_12_01_13_30_48_287", "2016_12_01_13_30_48_387"):
        names = [f"{camera}_{stamp}.jpg" for camera in ("center", "left", "right")]
        for name, level in zip(names, (20, 60, 100), strict=True):
            write(f"IMG/{name}", jpeg(level))
        lines.append(", ".join(rf"C:\Users\A B\sim\IMG\{name}" for name in names) + f",{numbers}\r\n")
    return write("driving_log.csv", header + "".join(lines))


@pytest.mark.parametrize("header", ["", "center,left,right,steering,throttle,brake,speed\n"])
def test_a_simulator_log_gets_the_right_signs_and_units(write, load, header):
    log = simulator_log(write, header=header)
    for source in (log, log.parent):
        run = load(source).run
        assert run.signal("steering").values.tolist() == [-0.5, -0.5]
        assert run.signal("speed").values == pytest.approx(13.4112)
        assert run.signal("speed").time_ns.tolist() == [0, 100_000_000]
        assert [shades(run, camera) for camera in ("front", "left", "right")] == [[20, 20], [60, 60], [100, 100]]
        assert (run.manifest.simulated, run.manifest.vehicle.steering_unit) == (True, "normalised")


def test_a_simulator_log_with_decimal_commas_is_refused(write, load):
    with pytest.raises(FleetloopError, match=r"line 1 .*decimal commas"):
        load(simulator_log(write, numbers="0,5,1,0,30,2"))
