"""How well found boxes agree with labels. pycocotools does the matching, and gives mAP."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import PureWindowsPath
from threading import Lock
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pipelines.analysers.objects.classes import class_of
from pipelines.labels import LabelSet, Picture
from pipelines.labels.coco import coco_document
from pipelines.labels.figures import Figures, Scores
from vehiclelogger.errors import FleetloopError

_IOU_50, _IOU_75 = 0, 5
"""Places among COCO's thresholds, which run from 0.5 to 0.95."""
# pycocotools prints its progress, and two threads that redirect at once would not put the output back.
_silencing = Lock()


def score(truth: LabelSet, found: LabelSet) -> Scores:
    """Over the pictures and classes of `truth`. Its `person` is the other's `pedestrian`, if that has no `person`."""
    theirs = {class_of(name): name for name in found.classes}
    names = {name: name if name in found.classes else theirs.get(class_of(name), name) for name in truth.classes}
    classes = sorted(set(names.values()))
    expected = [_renamed(picture, names) for picture in truth.pictures]
    given = [_renamed(picture, {name: name for name in classes}) for picture in _partners(truth, found)]
    with _silencing, redirect_stdout(io.StringIO()):
        evaluation: Any = COCOeval(_coco(expected, classes), _coco(given, classes), "bbox")
        # Objects of every size, and up to 100 of a class in a picture: COCO's headline figure.
        del evaluation.params.areaRng[1:], evaluation.params.maxDets[:-1]
        evaluation.evaluate()
        evaluation.accumulate()
    by_class = {name: _figures(evaluation, [place]) for place, name in enumerate(classes)}
    return Scores(
        pictures=len(expected),
        overall=_figures(evaluation, list(range(len(classes)))),
        classes={name: figures for name, figures in by_class.items() if figures.labelled or figures.found},
    )


def _partners(truth: LabelSet, found: LabelSet) -> list[Picture]:
    """By the whole name or else without the folder, which tools change."""
    whole = {picture.name: picture for picture in found.pictures}
    short = {PureWindowsPath(picture.name).name: picture for picture in found.pictures}
    partners = [whole.get(each.name) or short.get(PureWindowsPath(each.name).name) for each in truth.pictures]
    if not (any(partners) and truth.classes):
        raise FleetloopError("The labels have no class, or no picture in common with the boxes. Check their names.")
    return [partner or replace(each, labels=()) for each, partner in zip(truth.pictures, partners, strict=True)]


def _renamed(picture: Picture, names: dict[str, str]) -> Picture:
    labels = (replace(label, label=names[label.label]) for label in picture.labels if label.label in names)
    return replace(picture, labels=tuple(labels))


def _coco(pictures: Sequence[Picture], classes: list[str]) -> Any:
    coco: Any = COCO()
    coco.dataset = coco_document(pictures, classes)
    coco.createIndex()
    return coco


def _figures(evaluation: Any, places: list[int]) -> Figures:
    count = len(evaluation.params.imgIds)
    results = [each for place in places for each in evaluation.evalImgs[place * count : (place + 1) * count] if each]
    labelled, found, ious = 0, 0, []
    for each in results:
        counted = ~each["dtIgnore"][_IOU_50].astype(np.bool_)
        labelled, found = labelled + int((each["gtIgnore"] == 0).sum()), found + int(counted.sum())
        key = each["image_id"], each["category_id"]
        columns = {label["id"]: column for column, label in enumerate(evaluation._gts[key])}
        matches = enumerate(each["dtMatches"][_IOU_50])
        ious += [evaluation.ious[key][row, columns[match]] for row, match in matches if match and counted[row]]
    curves = evaluation.eval["precision"][:, :, places]
    means = [float(part[part > -1].mean()) if labelled else None for part in (curves, *curves[[_IOU_50, _IOU_75]])]
    return Figures(
        labelled=labelled,
        found=found,
        iou=float(np.mean(ious)) if ious else None,
        precision=len(ious) / found if found else None,
        recall=len(ious) / labelled if labelled else None,
        map=means[0],
        map_50=means[1],
        map_75=means[2],
    )
