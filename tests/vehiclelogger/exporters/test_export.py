import csv
import io

import av
import can
import pyarrow.parquet
import pytest

from tests.support.recordings import rows_of
from tests.support.runs import make_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.exporters import export_stream
from vehiclelogger.importers import import_run
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Event
from vehiclelogger.runs.tables import RunTables
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.writer import RunWriter

LOG = """(1700000000.000000) can0 025#0200
(1700000000.000001) can1 00000123#R3
(1700000000.500000) can0 456##1000102030405060708090A0B T
(1700000001.000000) can0 20000004#0004000000000000
(1700000090.000000) can2 7FF#
"""


@pytest.fixture(scope="module")
def bus(tmp_path_factory):
    (log := tmp_path_factory.mktemp("bus") / "bus.log").write_text(LOG)
    return RunTables(import_run([log], log.with_name("run")).run)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return RunTables(make_run(tmp_path_factory.mktemp("drive")))


def text_of(tables, stream, form="csv"):
    export_stream(tables, stream, file := io.BytesIO(), form)
    return file.getvalue().decode()


def test_a_candump_log_comes_back_letter_for_letter(bus):
    assert text_of(bus, "can", "candump") == LOG


def test_can_as_csv_has_ids_and_data_in_hexadecimal(bus):
    assert text_of(bus, "can").splitlines()[:3] == [
        "time_ns,bus,id,data,length,extended,remote,error,fd,bitrate_switch,error_state,sent",
        "0,0,025,0200,2,0,0,0,0,0,0,0",
        "1000,1,00000123,,3,1,1,0,0,0,0,0",
    ]


def test_blf_keeps_every_frame(bus, tmp_path):
    export_stream(bus, "can", path := tmp_path / "a.blf", "blf")
    assert [(message.channel, message.arbitration_id) for message in can.BLFReader(path)][:2] == [(0, 0x25), (1, 0x123)]
    rows, expected = (rows_of(run.can()) for run in (import_run([path], tmp_path / "run").run, bus.run))
    assert [row[1:] for row in rows] == [row[1:] for row in expected]
    assert [row[0] for row in rows] == pytest.approx([row[0] for row in expected], abs=500)


def test_numbers_keep_every_digit_in_csv_and_parquet(drive, tmp_path):
    values = drive.run.signal("steering").values.tolist()
    assert [float(row["value"]) for row in csv.DictReader(io.StringIO(text_of(drive, "steering")))] == values
    export_stream(drive, "steering", tmp_path / "a.parquet", "parquet")
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet")["value"].to_pylist() == values


def test_mp4_plays_every_frame_at_its_time(drive, tmp_path):
    export_stream(drive, "camera/front", tmp_path / "a.mp4", "mp4")
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert [frame.time for frame in container.decode()] == pytest.approx([index / 10 for index in range(30)])


def test_a_drivers_note_stays_text_in_a_spreadsheet(tmp_path):
    with RunWriter(tmp_path, RunHeader(manifest=Manifest(), timing=Timing(origin_ns=0))) as writer:
        writer.write(Event(5, "mark", '=1+1, "cyclist"'))
    assert list(csv.reader(io.StringIO(text_of(RunTables.open(tmp_path), "events"))))[1] == [
        "5",
        "mark",
        '\'=1+1, "cyclist"',
    ]


def test_a_failed_export_leaves_the_old_file(drive, tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(FleetloopError, match="no stream brake"):
        export_stream(drive, "brake", path, "csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
