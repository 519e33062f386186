import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bundles import make_bundle
from vehiclelogger.driving import bundle as format_
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.errors import FleetloopError


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "model.bundle"
    make_bundle(path, unit="normalised", lineage={"dataset": "track"})
    return path


def repacked(original, path, changes=(), compression=zipfile.ZIP_DEFLATED, **manifest):
    with zipfile.ZipFile(original) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | manifest)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in (members | dict(changes)).items():
            if content is not None:
                archive.writestr(name, content)
    return path


def test_a_bundle_saved_again_has_the_same_bytes(original, tmp_path):
    bundle = Bundle.open(original)
    bundle.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == original.read_bytes()
    assert (bundle.manifest.outputs[0].unit, bundle.manifest.lineage) == ("normalised", {"dataset": "track"})


def test_a_bundle_may_be_deflated_and_have_fields_of_a_later_release(original, tmp_path):
    assert Bundle.open(repacked(original, tmp_path / "b", latency_ms=5)).encoder == Bundle.open(original).encoder


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"changes": {"manifest.json": None}}, "no manifest.json"),
        ({"changes": {"manifest.json": "[" * 100_000}}, "recursion"),
        ({"changes": {"manifest.json": " " * 2**21}}, "larger than 1 MiB"),
        ({"changes": {"head.onnx": None}}, "must hold exactly"),
        ({"changes": {"../outside": "text"}}, "must hold exactly"),
        ({"changes": {"samples.rgb": "short"}}, "sample pictures"),
        ({"compression": zipfile.ZIP_BZIP2}, "neither stored nor deflated"),
        ({"format_version": 2}, "Upgrade Fleetloop"),
        ({"rate_hz": 0}, "rate_hz"),
        ({"expected": [{"throttle": 0}]}, "do not list the model's outputs"),
    ],
)
def test_a_faulty_bundle_is_refused_in_one_line(original, tmp_path, change, cause):
    with pytest.raises(FleetloopError, match=cause) as raised:
        Bundle.open(repacked(original, tmp_path / "b", **change))
    assert "\n" not in str(raised.value)


def test_a_bundle_that_unpacks_past_the_limit_is_refused(original, tmp_path, monkeypatch):
    monkeypatch.setattr(format_, "MAX_BUNDLE_BYTES", 2**20)
    with pytest.raises(FleetloopError, match="unpacks to more than 1 MiB"):
        Bundle.open(repacked(original, tmp_path / "b", {"encoder.onnx": bytes(2**21)}))


def test_other_files_and_missing_ones_are_named(tmp_path):
    (tmp_path / "notes.txt").write_text("not a model")
    for name, cause in (("notes.txt", "not a model bundle"), ("absent", "No such file"), ("", "Is a directory")):
        with pytest.raises(FleetloopError, match=cause):
            Bundle.open(tmp_path / name)


@given(place=st.floats(0, 1, exclude_max=True), mask=st.integers(1, 255))
def test_a_changed_byte_never_gives_another_model(original, place, mask):
    content = bytearray(original.read_bytes())
    content[int(place * len(content))] ^= mask
    original.with_name("changed").write_bytes(content)
    try:
        changed = Bundle.open(original.with_name("changed"))
    except FleetloopError:
        return
    changed.save(original.with_name("saved"))
    assert original.with_name("saved").read_bytes() == original.read_bytes()
