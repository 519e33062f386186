import shutil

import pytest
from mcap.reader import make_reader

from tests.support.runs import make_run, whole_records
from vehiclelogger.files import replacing, sha256_of
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Event
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_MS


@pytest.fixture
def writer(tmp_path):
    with RunWriter(tmp_path / "live", RunHeader(manifest=Manifest(), timing=Timing(origin_ns=0)), live=True) as writer:
        for tenth in range(650):
            writer.write(Event(tenth * 100 * NS_PER_MS, "mark", ""))
        yield writer


def test_a_segment_cut_at_any_byte_gives_all_its_whole_chunks(tmp_path):
    run = make_run(tmp_path / "run", seconds=2, fps=2)
    path = run.locate(run.files("signals")[0])
    content, records = path.read_bytes(), whole_records(path)
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    assert len(chunks) > 1
    for size in reversed(range(len(content))):
        with path.open("r+b") as file:
            file.truncate(size)
        ends = [c.message_end_time for c in chunks if c.chunk_start_offset + c.chunk_length <= size]
        assert whole_records(path) == [record for record in records if record.time_ns <= max(ends, default=-1)]


@pytest.mark.parametrize("tail", [b"", bytes(5000), b"\6\xff\xff\xff\xff\xff\xff\xff\x7f"])
def test_a_dead_loggers_run_opens_with_at_most_a_second_missing(tmp_path, writer, tail):
    left = shutil.copytree(writer.folder, tmp_path / "left")
    with (left / "segments/00001/signals.mcap").open("ab") as file:
        file.write(tail)
    (left / "segments/00001/camera-front.mcap").touch()
    run = Run.open(left)
    assert run.manifest.state == "recovered"
    assert 640 <= len(run.events()) < 650
    assert [sha256_of(run.locate(file)) for file in run.files()] == [file.sha256 for file in run.manifest.files]


def test_a_run_that_is_still_being_written_is_left_open(writer):
    run = Run.open(writer.folder)
    assert (run.manifest.state, len(run.events())) == ("open", 600)


def test_recovery_clears_up_after_one_that_died(tmp_path, writer):
    left = shutil.copytree(writer.folder, tmp_path / "left")
    with replacing(left / "segments/00001/signals.mcap") as temporary:
        shutil.copy(left / "segments/00001/signals.mcap", temporary)
    shutil.copy(left / "segments/00001/signals.mcap", temporary)
    Run.open(left)
    assert not temporary.exists()
