import sqlite3

import asammdf
import can
import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.support.recordings import jpeg, rows_of, shades
from vehiclelogger.canbus.frames import Flag
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.tables import RunTables
from vehiclelogger.runs.video import to_rgb

START_NS = 1_700_000_000 * 10**9
FRAME = "std_msgs/Header header\nuint32 id\nbool is_rtr\nbool is_extended\nbool is_error\nuint8 dlc\nuint8[8] data"


def write_bag(path, storage):
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(FRAME, "can_msgs/msg/Frame"))

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    header = make("std_msgs/Header", make("builtin_interfaces/Time", 1_700_000_000, 0), "base")
    padded_red_rows = np.tile(np.array([0, 0, 255] * 18 + [9, 9], np.uint8), 16)
    status = make("sensor_msgs/NavSatStatus", 0, 1)
    messages = {
        "/front/image_raw": make("sensor_msgs/Image", header, 16, 18, "bgr8", 0, 56, padded_red_rows),
        "/rear": make("sensor_msgs/CompressedImage", header, "jpeg", np.frombuffer(jpeg(100), np.uint8)),
        "/depth": make("sensor_msgs/Image", header, 1, 1, "16UC1", 0, 2, np.zeros(2, np.uint8)),
        "/fix": make("sensor_msgs/NavSatFix", header, status, 48.5, 11.5, 500.0, np.zeros(9), 0),
        "/can1/rx": make("can_msgs/Frame", header, 0x123, False, True, False, 2, np.arange(8, dtype=np.uint8)),
        "/wheel": make("std_msgs/Float32", 90.0),
        "/chatter": make("std_msgs/String", "hello"),
    }
    with Writer(path, version=9, storage_plugin=storage) as writer:
        connections = {
            topic: writer.add_connection(topic, m.__msgtype__, typestore=store) for topic, m in messages.items()
        }
        for step in range(2):
            for topic, message in messages.items():
                writer.write(
                    connections[topic], START_NS + step * 10**8, store.serialize_cdr(message, message.__msgtype__)
                )
        writer.write(connections["/wheel"], START_NS + 2 * 10**8, b"\0\1")
    return path


@pytest.mark.parametrize("storage", [StoragePlugin.SQLITE3, StoragePlugin.MCAP])
@pytest.mark.parametrize("lone_file", [False, True])
def test_a_bags_topics_become_streams_and_unknown_ones_survive(tmp_path, load, storage, lone_file):
    bag = write_bag(tmp_path / "bag", storage)
    report = load(next(bag.glob("bag*")) if lone_file else bag, column={"steering": "/wheel"}, unit={"steering": "deg"})
    run = report.run
    assert to_rgb(next(run.pictures("front_image_raw")).frame).mean(axis=(0, 1)) == pytest.approx([255, 0, 0], abs=4)
    assert shades(run, "rear") == [100, 100]
    assert [fix.latitude_deg for fix in run.gps()] == [48.5, 48.5]
    assert rows_of(run.can()) == [(time_ns, 1, 0x123, Flag.EXTENDED, 2, b"\0\1") for time_ns in (0, 10**8)]
    assert run.signal("steering").values == pytest.approx(np.pi / 2)
    assert b"hello" in RunTables(run).dataframe("/chatter")["data"][1]
    assert run.manifest.stream_counts()["/depth"] == 2
    assert run.timing.utc.start_ns == START_NS
    assert [skipped.reason for skipped in report.skipped] == ["malformed"]


def test_a_bag_without_definitions_still_gives_its_can_frames(tmp_path, load):
    bag = write_bag(tmp_path / "bag", StoragePlugin.SQLITE3)
    with sqlite3.connect(next(bag.glob("*.db3"))) as database:
        database.execute("DELETE FROM message_definitions")
    assert load(bag).run.manifest.stream_counts()["can"] == 2


def test_a_bag_that_is_cut_off_is_explained(tmp_path, load):
    file = next(write_bag(tmp_path / "bag", StoragePlugin.MCAP).glob("*.mcap"))
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(FleetloopError, match="cannot be read as a bag"):
        load(file.parent)


def test_mf4_gives_fd_remote_and_error_frames(tmp_path, load):
    kinds = [{"data": bytes(range(12)), "is_fd": True}, {"is_remote_frame": True, "dlc": 3}, {"is_error_frame": True}]
    with can.Logger(tmp_path / "a.mf4") as writer:
        for index, kind in enumerate(kinds):
            writer(can.Message(1.8e9 + index, 5, is_extended_id=False, channel=2, **kind))
    assert [row[1:] for row in rows_of(load(tmp_path / "a.mf4").run.can())] == [
        (2, 5, Flag.FD, 12, bytes(range(12))),
        (2, 5, Flag.REMOTE, 3, b""),
        (2, 5, Flag.ERROR, 0, b""),
    ]


def test_mf4_channels_become_streams_and_a_chosen_one_takes_its_own_unit(tmp_path, load):
    with asammdf.MDF() as mdf:
        times = np.array([0, 0.5])
        mdf.append([asammdf.Signal(np.array([36, 72]), times, "km/h", name) for name in ("VehSpd", "Other")])
        path = mdf.save(tmp_path / "a.mf4")
    run = load(path, column={"speed": "VehSpd"}).run
    assert run.signal("speed").values.tolist() == [10, 20]
    assert run.signal("/Other").time_ns.tolist() == [0, 500_000_000]
