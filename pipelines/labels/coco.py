"""COCO's JSON for detection. Of a polygon or a mask, the box is read."""

import json
from collections.abc import Iterable

from pydantic import BaseModel, TypeAdapter, ValidationError

from pipelines.labels import ClassName, Label, LabelSet, Length, Picture, Pixels, Score, Track
from vehiclelogger.errors import FleetloopError, first_problem


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: Length | None = None
    height: Length | None = None


class _Category(BaseModel):
    id: int | str
    name: ClassName


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[Pixels, Pixels, Length, Length]
    iscrowd: bool = False
    score: Score = 1.0
    track_id: Track = 0


class _Dataset(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def read_coco(content: bytes, name: str, results_for: bytes | None = None) -> LabelSet:
    """A list of results names no pictures or classes, so it takes those of the dataset `results_for`."""
    try:
        document = json.loads(content)
        if isinstance(document, list) and results_for:
            annotations = TypeAdapter(list[_Annotation]).validate_python(document)
            dataset = _Dataset.model_validate(json.loads(results_for)).model_copy(update={"annotations": annotations})
        elif isinstance(document, dict):
            dataset = _Dataset.model_validate(document)
        else:
            raise ValueError("it has no list of images")
    except (ValueError, RecursionError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise FleetloopError(f"{name} is not COCO JSON with boxes ({cause}). Export it as COCO again.") from error
    return _label_set(dataset, name)


def _label_set(dataset: _Dataset, name: str) -> LabelSet:
    classes = {str(category.id): category.name for category in dataset.categories}
    labels: dict[str, list[Label]] = {str(image.id): [] for image in dataset.images}
    if len(labels) < len(dataset.images) or len(classes) < len(dataset.categories):
        raise FleetloopError(f"{name} gives one id to two images or two categories. Give each its own.")
    for place, each in enumerate(dataset.annotations):
        if str(each.image_id) not in labels or str(each.category_id) not in classes:
            raise FleetloopError(
                f"Annotation {place} of {name} is of an image or a category that is not listed. Add it."
            )
        left, top, width, height = each.bbox
        edges = left, top, round(left + width, 9), round(top + height, 9)
        label = Label(classes[str(each.category_id)], *edges, each.score, max(each.track_id, 0), each.iscrowd)
        labels[str(each.image_id)].append(label)
    # pycocotools takes pictures in order of id, which decides between equal scores.
    images = sorted(dataset.images, key=lambda image: (isinstance(image.id, str), image.id))
    pictures = (
        Picture(image.file_name, round(image.width or 0), round(image.height or 0), tuple(labels[str(image.id)]))
        for image in images
    )
    return LabelSet(tuple(pictures), tuple(dict.fromkeys(classes.values())))


def coco_document(pictures: Iterable[Picture], classes: Iterable[str], about: str = "") -> dict[str, object]:
    """Every id counts from 1, because pycocotools takes 0 for no match."""
    ids = {name: number for number, name in enumerate(classes, 1)}
    images: list[object] = []
    annotations: list[object] = []
    for number, picture in enumerate(pictures, 1):
        images.append({"id": number, "file_name": picture.name, "width": picture.width, "height": picture.height})
        for label in picture.labels:
            width, height = round(label.right - label.left, 9), round(label.bottom - label.top, 9)
            place = {"id": len(annotations) + 1, "image_id": number, "category_id": ids[label.label]}
            shape = {"bbox": [label.left, label.top, width, height], "area": width * height, "segmentation": []}
            annotations.append(
                place | shape | {"iscrowd": int(label.ignored), "score": label.score, "track_id": label.track}
            )
    return {
        "info": {"description": about},
        "licenses": [],
        "categories": [{"id": number, "name": name, "supercategory": ""} for name, number in ids.items()],
        "images": images,
        "annotations": annotations,
    }
