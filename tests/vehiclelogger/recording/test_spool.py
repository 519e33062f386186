from uuid import uuid4

import pytest

from tests.support.runs import make_run
from vehiclelogger.recording.spool import Receipt, Spool


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "spool")


def add_run(spool, *, confirmed=(), heard=True):
    run_id = uuid4()
    files = make_run(spool.folder_for(run_id), seconds=1, id=run_id).manifest.files
    run = next(run for run in spool.runs() if run.header.manifest.id == run_id)
    run.save_receipt(
        Receipt(
            declared=run.digest if heard else "",
            files={file.path: "confirmed" for file in files if file.track in confirmed},
        )
    )
    return run.folder


def segments(folder):
    return sorted(path.stem for path in folder.rglob("*.mcap"))


def test_nothing_is_deleted_while_there_is_room(spool):
    folder = add_run(spool, confirmed=["signals", "camera-front"])
    assert spool.make_room()
    assert segments(folder) == ["camera-front", "signals"]


def test_confirmed_video_goes_first_and_no_more_than_is_needed(spool, monkeypatch):
    folder = add_run(spool, confirmed=["signals", "camera-front"])
    monkeypatch.setattr(spool, "spare_bytes", lambda: 2 - len(segments(folder)))
    assert spool.make_room()
    assert segments(folder) == ["signals"]


def test_what_is_not_confirmed_is_never_deleted(spool, monkeypatch):
    uploaded, partly = add_run(spool, confirmed=["signals", "camera-front"]), add_run(spool, confirmed=["signals"])
    monkeypatch.setattr(spool, "spare_bytes", lambda: 0)
    assert not spool.make_room()
    assert (uploaded.exists(), segments(partly), spool.backlog().files) == (False, ["camera-front"], 1)


def test_strays_and_links_are_left_alone(spool, tmp_path, monkeypatch):
    elsewhere = add_run(Spool(tmp_path / "elsewhere"), confirmed=["signals", "camera-front"])
    (spool.folder / elsewhere.name).symlink_to(elsewhere)
    (spool.folder / "notes.txt").write_text("mine")
    (spool.folder / str(uuid4())).mkdir()
    folder = add_run(spool, confirmed=["signals", "camera-front"])
    (folder / "photo.jpg").write_text("mine")
    assert [run.folder for run in spool.runs()] == [folder]
    monkeypatch.setattr(spool, "spare_bytes", lambda: 0)
    spool.make_room()
    assert segments(elsewhere) == ["camera-front", "signals"]
    assert (spool.folder / "notes.txt").read_text() == (folder / "photo.jpg").read_text() == "mine"


def test_a_damaged_receipt_only_means_asking_again(spool):
    folder = add_run(spool, confirmed=["signals", "camera-front"])
    (folder / "receipt.json").write_text("{")
    assert spool.backlog().files == 2


def test_a_run_stays_until_the_platform_has_heard_that_it_ended(spool, monkeypatch):
    add_run(spool, confirmed=["signals", "camera-front"], heard=False)
    monkeypatch.setattr(spool, "spare_bytes", lambda: 0)
    spool.make_room()
    assert len(spool.runs()) == 1


def test_a_run_with_a_damaged_document_is_named(spool):
    folder = add_run(spool)
    add_run(spool)
    (spool.folder / str(uuid4())).mkdir()
    (folder / "timing.json").write_text("{")
    assert spool.unreadable() == [folder]
