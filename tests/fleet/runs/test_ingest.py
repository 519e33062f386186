import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import av
import numpy as np
import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from fleet.runs import ingest, objects, tasks
from fleet.runs.models import Run, RunFile
from fleet.runs.previews import extremes
from fleet.runs.services import review_runs
from fleet.storage import s3, store
from tests.support.scripted_car import header_of, revised
from vehiclelogger.runs.video import to_rgb

PATH, TWIN, VIDEO = "dbc/a.dbc", "dbc/b.dbc", "segments/00000/camera-front.mcap"


class Killed(BaseException):
    pass


def die(*_, **__):
    raise Killed


@pytest.fixture
def staged(car, run, monkeypatch):
    """A run's video file, uploaded but with its task lost."""
    car.declare(run.header)
    with monkeypatch.context() as patch:
        patch.setattr(tasks.ingest, "delay", lambda _: None)
        assert car.send(run.header, VIDEO, run.locate(run.files("camera-front")[0]).read_bytes()) == "verifying"
    return RunFile.objects.get(path=VIDEO)


def wait_out_the_lease():
    past = timezone.now() - timedelta(hours=1)
    RunFile.objects.update(leased_until=past, queued_at=past)


def staging_of(run_id):
    return s3().list_objects_v2(Bucket=store().bucket, Prefix=f"staging/{run_id}").get("Contents", [])


def test_a_run_becomes_ready_with_the_same_frames_in_an_mp4(car, run):
    assert car.upload(run) == ["confirmed", "confirmed"]
    assert Run.objects.get().state == "ready"
    assert staging_of(run.manifest.id) == []

    file = RunFile.objects.get(path=VIDEO)
    with av.open(io.BytesIO(objects.get(file.video_key))) as mp4:
        for frame, picture in zip(mp4.decode(video=0), run.pictures(), strict=True):
            assert frame.time == pytest.approx(picture.time_ns / 1e9, abs=1e-4)
            assert np.array_equal(to_rgb(frame), to_rgb(picture.frame))
    with av.open(io.BytesIO(objects.get(file.thumbnail_key))) as jpeg:
        assert np.median(to_rgb(next(jpeg.decode(video=0)))) == pytest.approx(60, abs=3)


def test_wrong_bytes_make_the_file_missing_and_spare_a_verified_twin(car):
    header = header_of({PATH: b"hello", TWIN: b"hello"})
    car.declare(header)
    assert car.send(header, PATH, b"hello") == "confirmed"
    assert car.send(header, TWIN, b"jello") == "missing"

    twin = RunFile.objects.get(path=TWIN)
    assert "SHA-256" in twin.problem
    assert objects.get(twin.key) == b"hello"
    assert staging_of(twin.run_id) == []
    assert car.send(header, TWIN, b"hello") == "confirmed"
    assert RunFile.objects.get(path=TWIN).problem == ""


def test_a_copy_that_the_store_damages_is_not_confirmed(staged, monkeypatch):
    monkeypatch.setattr(objects, "copy", lambda _, key: objects.put(key, b"noise", "text/plain"))
    ingest.ingest_file(file_id=staged.pk)
    assert RunFile.objects.get(path=VIDEO).state == "missing"


def test_the_timer_queues_a_file_whose_task_was_lost(staged):
    tasks.requeue_ingest()
    assert RunFile.objects.get(path=VIDEO).state == "verifying"
    wait_out_the_lease()
    tasks.requeue_ingest()
    assert RunFile.objects.get(path=VIDEO).state == "confirmed"


@pytest.mark.parametrize(
    "step", ["objects.copy", "objects.delete", "ingest.derive", "objects.put", "ingest.settle_run"]
)
def test_an_ingest_that_is_killed_is_finished_by_the_next(staged, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(f"fleet.runs.{step}", die)
        with pytest.raises(Killed):
            ingest.ingest_file(file_id=staged.pk)
    assert RunFile.objects.get(path=VIDEO).state == "verifying"
    wait_out_the_lease()
    tasks.requeue_ingest()

    file = RunFile.objects.get(path=VIDEO)
    assert (file.state, file.playable, file.problem) == ("confirmed", True, "")
    assert objects.measure(file.key) == (file.size, file.sha256)
    assert staging_of(file.run_id) == []


@pytest.mark.parametrize("lease", [timedelta(minutes=1), timedelta(minutes=-1)], ids=["leased", "lease expired"])
def test_workers_side_by_side_confirm_once(car, run, staged, monkeypatch, accepted_signals, lease):
    def work(_):
        ingest.ingest_file(file_id=staged.pk)
        connection.close()

    (signals,) = run.files("signals")
    car.send(run.header, signals.path, run.locate(signals).read_bytes())
    Run.objects.update(review="accepted")
    monkeypatch.setattr(ingest, "LEASE", lease)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))

    assert RunFile.objects.get(path=VIDEO).playable
    assert accepted_signals == [[run.manifest.id]]


def test_a_file_that_keeps_killing_its_reader_is_confirmed_with_a_problem(staged, monkeypatch):
    monkeypatch.setattr(ingest, "derive", die)
    for _ in range(ingest.MAX_ATTEMPTS):
        with pytest.raises(Killed):
            ingest.ingest_file(file_id=staged.pk)
        wait_out_the_lease()
    ingest.ingest_file(file_id=staged.pk)
    file = RunFile.objects.get(path=VIDEO)
    assert (file.state, file.playable) == ("confirmed", False)
    assert "failed 3 times" in file.problem


def test_a_file_that_cannot_be_parsed_is_confirmed_and_its_problem_shown(car, admin_client):
    header = header_of({VIDEO: b"not an MCAP file"})
    car.declare(header)
    assert car.send(header, VIDEO, b"not an MCAP file") == "confirmed"
    assert "cannot be read" in admin_client.get(Run.objects.get().get_absolute_url()).text


def test_an_accepted_run_counts_once_it_has_ended_and_is_whole(car, accepted_signals):
    header = header_of({PATH: b"hello"}, state="open")
    car.declare(header)
    review_runs(runs=Run.objects.all(), accept=True, by=None)
    car.send(header, PATH, b"hello")
    assert not Run.objects.accepted()

    for _ in range(2):
        car.declare(revised(header, state="closed"))
    assert Run.objects.accepted().count() == 1
    assert accepted_signals == [[header.manifest.id]] * 2


@given(st.lists(st.tuples(st.integers(-100, 100), st.floats(-9, 9)), min_size=1))
def test_thinning_keeps_every_peak_and_at_most_two_rows_a_bucket(samples):
    times, values = map(np.array, zip(*samples, strict=True))
    rows = extremes(times, values, 20)
    assert np.all(np.diff(times[rows]) >= 0)
    for bucket in set(times // 20):
        kept, held = values[rows][times[rows] // 20 == bucket], values[times // 20 == bucket]
        assert len(kept) <= 2
        assert (kept.min(), kept.max()) == (held.min(), held.max())
