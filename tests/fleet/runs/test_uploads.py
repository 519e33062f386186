import random

import httpx
import pytest

from fleet.runs import objects, tasks, uploads
from fleet.runs.models import Run, RunFile
from fleet.storage import s3, store
from tests.support.scripted_car import header_of, put_part
from vehiclelogger.sync.protocol import PART_BYTES

PATH = "dbc/car.dbc"


@pytest.fixture
def small(car):
    header = header_of({PATH: b"hello"})
    car.declare(header)
    return header


def test_an_upload_resumes_with_the_parts_that_the_store_lacks(car):
    content = random.Random(0).randbytes(PART_BYTES + 100)
    header = header_of({PATH: content})
    car.declare(header)
    first, last = car.plan(header, PATH).json()["parts"]
    put_part(last, content).raise_for_status()

    assert car.finish(header, PATH).json()["files"] == {PATH: "missing"}
    assert [(part["offset"], part["size"]) for part in car.plan(header, PATH).json()["parts"]] == [(0, PART_BYTES)]
    put_part(first, content).raise_for_status()
    assert car.finish(header, PATH).json()["files"] == {PATH: "confirmed"}
    assert objects.get(RunFile.objects.get().key) == content


def test_parts_are_found_across_pages_of_the_listing(car, monkeypatch):
    def short_pages(params, **_):
        params["MaxParts"] = 2

    monkeypatch.setattr(uploads, "PART_BYTES", 2)
    header = header_of({PATH: b"0123456789"})
    car.declare(header)
    car.send_parts(header, PATH, b"0123456789")
    s3().meta.events.register("provide-client-params.s3.ListParts", short_pages)
    try:
        assert car.plan(header, PATH).json() == {"parts": []}
    finally:
        s3().meta.events.unregister("provide-client-params.s3.ListParts", short_pages)


def test_a_part_of_another_length_is_refused(car, small):
    (part,) = car.plan(small, PATH).json()["parts"]
    assert httpx.put(part["url"], content=b"hello, and more").status_code == 403


def test_a_part_url_is_dead_once_the_upload_is_finished(car, small):
    (part,) = car.plan(small, PATH).json()["parts"]
    assert car.send(small, PATH, b"hello") == "confirmed"
    assert put_part(part, b"other").status_code == 404
    assert car.plan(small, PATH).json() == {"parts": []}
    assert car.finish(small, PATH).json()["files"] == {PATH: "confirmed"}


def test_an_upload_that_has_vanished_starts_afresh(car, small):
    car.send_parts(small, PATH, b"hello")
    file = RunFile.objects.get()
    s3().abort_multipart_upload(Bucket=store().bucket, Key=file.staging_key, UploadId=file.upload_id)
    assert car.finish(small, PATH).json()["files"] == {PATH: "missing"}
    assert car.send(small, PATH, b"hello") == "confirmed"


def test_finishing_again_recovers_from_dying_after_the_store_completed(car, small, monkeypatch):
    car.send_parts(small, PATH, b"hello")
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "_mark_staged", lambda *_: False)
        car.finish(small, PATH)
    assert car.finish(small, PATH).json()["files"] == {PATH: "confirmed"}


def test_a_broker_that_is_down_does_not_fail_the_upload(car, small, monkeypatch):
    def refuse(_):
        raise ConnectionError

    monkeypatch.setattr(tasks.ingest, "delay", refuse)
    assert car.send(small, PATH, b"hello") == "verifying"


def test_the_car_is_asked_again_for_a_file_that_was_lost(car, small):
    assert car.report().json()["resend"] == []
    car.send(small, PATH, b"hello")
    objects.delete(RunFile.objects.get().key)
    RunFile.objects.update(state="missing")

    assert car.report().json()["resend"] == [str(small.manifest.id)]
    car.declare(small)
    assert Run.objects.get().state == "uploading"
    assert car.send(small, PATH, b"hello") == "confirmed"
    assert car.report().json()["resend"] == []
    assert Run.objects.get().state == "ready"
