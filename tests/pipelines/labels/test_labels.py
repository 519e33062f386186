import io
import json
import zipfile

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pipelines.__main__ import main
from pipelines.labels import Label, LabelSet, Picture, archives
from pipelines.labels.archives import files_in, read_labels, write_zip
from pipelines.labels.scoring import score
from vehiclelogger.errors import FleetloopError

PICTURES = (
    Picture(
        "a.jpg", 64, 48, (Label("car", 0.1, 2.25, 30.7, 40, 0.875, 3), Label("<é> & co", 1, 2, 3, 4, ignored=True))
    ),
    Picture("b.jpg", 64, 48, ()),
)
VOC = """<?xml version="1.0" encoding="utf-8"?>
<annotation><filename>a.jpg</filename><size><width>64</width><height>48</height><depth></depth></size>
<object><name> car </name><difficult/><bndbox><xmin>30.50</xmin><ymin>2</ymin><xmax>1</xmax><ymax>40</ymax></bndbox>
<part><name>wheel</name><bndbox><xmin>5</xmin><ymin>5</ymin><xmax>6</xmax><ymax>6</ymax></bndbox></part>
<attributes><attribute><name>rotation</name><value>0.0</value></attribute></attributes></object></annotation>"""
COCO_FILE = {
    "images": [{"id": 0, "file_name": "a.jpg", "width": 64, "height": 48}],
    "categories": [{"id": 0, "name": "car"}],
    "annotations": [{"id": 0, "image_id": 0, "category_id": 0, "bbox": [1, 2, 29.5, 38], "ignore": 0}],
}


def read(name, content):
    return read_labels(files_in(io.BytesIO(content.encode() if isinstance(content, str) else content), name))


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def changed(**annotation):
    return json.dumps(COCO_FILE | {"annotations": [COCO_FILE["annotations"][0] | annotation]})


@pytest.mark.parametrize("kind", ["coco", "voc"])
def test_a_round_trip_loses_nothing(kind):
    content = b"".join(write_zip(((picture, b"jpeg") for picture in PICTURES), ["bus"], kind, "Model-labelled"))
    assert read("labels.zip", content).pictures == PICTURES


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.XML", "\n" + VOC),
        ("result.json", json.dumps(COCO_FILE).encode("utf-8-sig")),
        ("a.zip", zipped({"x/Annotations/a.xml": VOC, "__MACOSX/x/._a.xml": "\0", "dataset_meta.json": "{}"})),
    ],
    ids=["voc", "coco", "zip"],
)
def test_files_are_read_as_tools_write_them(name, content):
    assert read(name, content).pictures == (Picture("a.jpg", 64, 48, (Label("car", 1, 2, 30.5, 40),)),)


def test_a_folder_is_read_like_its_zip(tmp_path):
    zipfile.ZipFile(io.BytesIO(b"".join(write_zip(((each, b"") for each in PICTURES), [], "voc", "")))).extractall(
        tmp_path
    )
    assert read_labels(archives.files_at(tmp_path)).pictures == PICTURES


BAD = {
    "DOCTYPE": ("a.xml", '<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>'),
    "not <annotation>": ("a.xml", "<annotations/>"),
    "xmin": ("a.xml", VOC.replace("30.50", "30,5")),
    "not COCO": ("a.json", "[" * 50_000),
    "bbox.2": ("a.json", changed(bbox=[1, 2, float("nan"), 4])),
    "not listed": ("a.json", changed(category_id=7)),
    "no labels": ("a.zip", zipped({"a.jpg": "jpeg"})),
    "unpacked": ("a.zip", "no zip"),
    "not deflate": ("a.zip", zipped({"a.xml": VOC}, zipfile.ZIP_BZIP2)),
    "limit": ("a.zip", zipped({"a.json": " " * 200_000})),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(cause, monkeypatch):
    monkeypatch.setattr(archives, "MAX_LABEL_BYTES", 100_000)
    with pytest.raises(FleetloopError, match=cause):
        read(*BAD[cause])


def test_figures_of_a_case_that_can_be_counted_by_hand():
    labels = Label("Person", 0, 0, 10, 10), Label("Person", 20, 0, 30, 10), Label("Person", 50, 0, 90, 40, ignored=True)
    found = [
        Label("pedestrian", *box)
        for box in ((0, 0, 10, 8, 0.9), (0, 20, 5, 25, 0.8), (0, 30, 5, 35, 0.7), (55, 5, 60, 10))
    ]
    truth = LabelSet((Picture("in/a.jpg", 0, 0, labels),), ("Person",))
    figures = score(truth, LabelSet((Picture("a.jpg", 0, 0, tuple(found)),), ("pedestrian",))).overall
    assert (figures.labelled, figures.found, figures.iou, figures.precision, figures.recall) == (2, 3, 0.8, 1 / 3, 0.5)


def test_map_equals_pycocotools_on_the_same_files(tmp_path, capsys):
    random, annotations, results = np.random.default_rng(1), [], []
    for number in range(1, 301):
        place = {"image_id": int(random.integers(1, 30)) * 7, "category_id": int(random.choice([1, 3, 8]))}
        box = random.uniform(8, 120, 4).round(2)
        annotations.append(place | {"id": number, "bbox": box.tolist(), "area": 50, "iscrowd": int(number % 25 == 0)})
        for _ in range(random.integers(0, 3)):
            results.append(
                place | {"bbox": abs(box + random.normal(0, 4, 4)).tolist(), "score": round(random.random(), 1)}
            )
    images = [{"id": int(number) * 7, "file_name": f"{number}.jpg"} for number in random.permutation(range(1, 32))]
    categories = [{"id": number, "name": name} for number, name in {1: "van", 3: "car", 8: "dog", 9: "cat"}.items()]
    truth, found = tmp_path / "truth.json", tmp_path / "found.json"
    truth.write_text(json.dumps({"info": {}, "images": images, "categories": categories, "annotations": annotations}))
    found.write_text(json.dumps(results))

    assert main(["score", str(truth), str(found)]) == 0
    ours = json.loads(capsys.readouterr().out)["overall"]
    theirs = COCOeval(coco := COCO(str(truth)), coco.loadRes(str(found)), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    assert [ours["map"], ours["map_50"], ours["map_75"]] == pytest.approx(theirs.stats[:3], abs=1e-12)
    assert 0.1 < ours["map"] < 0.9
