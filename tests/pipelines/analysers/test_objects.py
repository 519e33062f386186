import json
from dataclasses import replace
from itertools import islice

import av
import numpy as np
import pytest

from pipelines.analysers.objects import ANALYSER, load_detector
from pipelines.analysers.objects.detector import merged, without_occupants
from pipelines.analysers.objects.tracking import Tracker
from pipelines.layers.boxes import edges_of, overlaps
from pipelines.layers.rows import Box
from pipelines.layers.video import Video
from tests.support.objects import ARRIVES, car_at, make_constant, make_drive, make_finder
from vehiclelogger.errors import FleetloopError

PICTURE = np.zeros((64, 128, 3), np.uint8)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    run = make_drive(tmp_path_factory.mktemp("drive"))
    return Video.read(run, run.files("camera-front")[0])


def start(**settings):
    return ANALYSER.start(ANALYSER.with_settings(settings).settings)


def test_one_vehicle_is_one_track_on_every_frame_and_before_it_is_first_found(video, tmp_path):
    rows = list(filter(None, start(model=make_finder(tmp_path / "m.onnx"), rate_hz=3)(video)))
    assert [row.frame for row in rows if not row.carried] == [*range(0, 30, 4), 29]
    assert not any(row.boxes or any(row.numbers.values()) for row in rows[: ARRIVES - 1])
    for row in rows[ARRIVES:]:
        assert [(box.label, box.track) for box in row.boxes] == [("car", 1)]
        assert row.boxes[0].edges == pytest.approx(car_at(row.frame), abs=2)
        assert (row.numbers["car"], row.numbers["vehicle"], row.numbers["truck"]) == (1, 1, 0)


def test_a_track_outlasts_a_miss_and_a_change_of_mind(video):
    frames = list(video.every_frame())[ARRIVES:]
    said = iter([("truck", 0.9), None, ("car", 0.95), ("car", 0.4), ("car", 0.9), ("truck", 0.8)])

    def detect(pixels, least):
        label = next(said)
        return [Box(label[0], *car_at(frame.index), score=label[1])] if label else []

    tracker = Tracker(detect, 3, 0.7)
    for frame in frames:
        tracker.add(frame)
    assert [[(box.label, box.track) for box in boxes] for _, boxes, _ in tracker.finish(0.9)] == [[("car", 1)]] * 20
    assert [{box.doubtful for _, boxes, _ in tracker.finish(sure) for box in boxes} for sure in (0.9, 0.99)] == [
        {False},
        {True},
    ]


def test_a_rider_is_not_merged_with_the_bicycle():
    car = Box("car", 0, 0, 10, 10, 0.8)
    found = [car, *(replace(car, label=name, score=0.9) for name in ("Truck", "person", "bicycle", "kite"))]
    kept = {"car", "truck", "pedestrian", "bicycle"}
    assert [box.label for box in merged(found, kept)] == ["truck", "pedestrian", "bicycle"]


def test_a_driver_is_no_pedestrian_but_one_who_stands_before_the_car_is():
    boxes = Box("car", 0, 0, 100, 80), Box("pedestrian", 60, 10, 75, 25), Box("pedestrian", 20, 5, 40, 78)
    assert [box.doubtful for box in without_occupants(boxes)] == [False, True, False]


def candidates(row, count=1200):
    return np.vstack([row, np.zeros((count - 1, len(row)))])[np.newaxis]


CENTRED, EDGES, MASKS = [32, 32, 20, 10], [22, 27, 42, 37], np.zeros((1, 32, 4, 4))
LAYOUTS = {
    "v8": (["bus", "car"], candidates([*CENTRED, 0.1, 0.8]).swapaxes(1, 2)),
    "v8 with masks": (["bus", "car"], candidates([*CENTRED, 0.1, 0.8, *[5] * 32]).swapaxes(1, 2), MASKS),
    "v8 of COCO": (None, candidates([*CENTRED, 0, 0, 0.8, *[0] * 77]).swapaxes(1, 2)),
    "v5": (["bus", "car"], candidates([*CENTRED, 0.8, 0.1, 1])),
    "v5 of one class": (["car"], candidates([*CENTRED, 0.8, 1])),
    "v7 with suppression": (["bus", "car"], [[0, *EDGES, 1, 0.8]]),
    "end to end": (["bus", "car"], candidates([*EDGES, 0.8, 1], 300)),
    "end to end of one class": (["car"], candidates([*EDGES, 0.8, 0], 300)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_of_yolo_gives_the_box_in_the_cameras_pixels(tmp_path, layout):
    names, *outputs = LAYOUTS[layout]
    (box,) = load_detector(make_constant(tmp_path / "m.onnx", *outputs, names=names)).detect(PICTURE, 0.5)
    assert (box.label, box.edges, round(box.score, 3)) == ("car", (44, 22, 84, 42), 0.8)


def test_a_yolo_model_of_ones_own_classes_says_what_it_needs(tmp_path):
    model = make_constant(tmp_path / "m.onnx", candidates([*CENTRED, 0.1, 0.8]).swapaxes(1, 2), size=("h", "w"))
    with pytest.raises(FleetloopError, match=r"m\.names"):
        start(model=model)
    (tmp_path / "m.names").write_text("\ufeffTraffic Cone\r\nbarrier\r\n\r\n")
    with pytest.raises(FleetloopError, match="such as Traffic Cone"):
        start(model=model)
    assert start(model=model, classes="traffic cone")
    with pytest.raises(FleetloopError, match="cannot be run"):
        start(model=tmp_path / "absent.onnx")


def test_detr_finds_the_oncoming_cars_once_each_with_and_without_bf16(data, monkeypatch):
    with av.open(data / "road-drive/train/front.mp4") as container:
        pixels = next(islice(container.decode(video=0), 720, None)).to_ndarray(format="rgb24")
    raw = load_detector(ANALYSER.settings["model"]).detect(pixels, 0.7)
    monkeypatch.setattr("pipelines.analysers.objects.pretrained.has_bf16", lambda device: False)
    exact = load_detector(ANALYSER.settings["model"]).detect(pixels, 0.7)
    assert sorted(box.label for box in exact) == ["car", "car", "truck"]
    assert (overlaps(edges_of(exact), edges_of(raw)).max(axis=1) > 0.9).all()
    assert len(merged(raw, {"car", "truck"})) == 2


def tiny(kind, folder):
    """Random weights in a real architecture."""
    import torch
    import transformers as t

    torch.manual_seed(0)
    shared = {"id2label": {0: "person", 1: "car"}}
    if kind == "yolos":
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
        model = t.YolosForObjectDetection(t.YolosConfig(image_size=[64, 64], num_detection_tokens=4, **sizes, **shared))
        processor = t.YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 128})
    else:
        stages = [f"stage{n}" for n in (1, 2, 3, 4)]
        backbone = t.ResNetConfig(embedding_size=8, hidden_sizes=[32] * 4, depths=[1] * 4, out_features=stages)
        sizes = dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim", "encoder_feedforward_dim"], 32)
        layers = {"encoder_layers": 1, "decoder_layers": 2, "num_queries": 4, "dim_feedforward": 32}
        config = t.Mask2FormerConfig(backbone_config=backbone, **sizes, **layers, **shared)
        model, processor = (
            t.Mask2FormerForUniversalSegmentation(config),
            t.Mask2FormerImageProcessor(size={"height": 64, "width": 64}),
        )
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("kind", ["yolos", "mask2former"])
def test_other_families_of_detectors_and_segmenters_plug_in(tmp_path, kind):
    pixels = np.random.default_rng(0).integers(0, 255, PICTURE.shape, np.uint8)
    boxes = load_detector(tiny(kind, tmp_path)).detect(pixels, 0.01)
    assert boxes
    assert all(box.label in ("person", "car") and 0 < (box.top + box.bottom) / 2 < 64 for box in boxes)


def test_a_models_own_code_and_pickles_are_never_run(tmp_path):
    folder = tiny("yolos", tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config | own))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(FleetloopError, match="no code of its own"):
        load_detector(folder)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(FleetloopError, match="pickled"):
        load_detector(folder)
    assert not (tmp_path / "ran").exists()


def test_weights_that_cannot_be_had_are_one_line(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(FleetloopError, match="nobody/nothing cannot be had"):
        start(model="nobody/nothing")
