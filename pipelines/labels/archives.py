"""Labels as they travel: one file, a folder, or a zip in the layout that CVAT reads."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePath, PureWindowsPath
from typing import IO, Literal

from pipelines.labels import MAX_BOXES_A_PICTURE, MAX_CLASSES, MAX_LABEL_BYTES, MAX_PICTURES, LabelSet, Picture
from pipelines.labels.coco import coco_document, read_coco
from pipelines.labels.voc import read_voc, write_voc
from vehiclelogger.errors import FleetloopError
from vehiclelogger.outlet import Outlet

Format = Literal["coco", "voc"]
Files = dict[str, bytes]
"""The JSON and XML files of an export, by name. Its pictures are not read."""

# Other methods, such as bzip2, are unpacked without a limit.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def files_at(path: Path) -> Files:
    if path.is_dir():
        inside = (each for each in sorted(path.rglob("*")) if each.is_file())
        return _gathered((str(each.relative_to(path)), partial(_opened, each)) for each in inside)
    with path.open("rb") as file:
        return files_in(file, path.name)


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def files_in(file: IO[bytes], name: str) -> Files:
    if not name.lower().endswith(".zip"):
        return _gathered([(name, lambda: file)])
    try:
        with zipfile.ZipFile(file) as archive:
            if any(entry.compress_type not in _METHODS for entry in archive.infolist()):
                raise NotImplementedError("its compression is not deflate")
            return _gathered((entry.filename, partial(archive.open, entry)) for entry in archive.infolist())
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise FleetloopError(f"{name} cannot be unpacked ({error}). Zip it again, with no password.") from error


def _gathered(entries: Iterable[tuple[str, Callable[[], IO[bytes]]]]) -> Files:
    files, room = {}, MAX_LABEL_BYTES
    for name, opened in entries:
        path = PureWindowsPath(name)
        # macOS adds a hidden twin of each file, and CVAT a list of the classes.
        if path.suffix.lower() in (".json", ".xml") and not path.name.startswith((".", "dataset_meta")):
            with opened() as file:
                files[name] = file.read(room + 1)
            if (room := room - len(files[name])) < 0 or len(files) > MAX_PICTURES:
                limit = f"{MAX_LABEL_BYTES // 2**20} MB and {MAX_PICTURES} files"
                raise FleetloopError(f"The labels are beyond the limit of {limit}. Bring them in parts.")
    if not files:
        raise FleetloopError("There are no labels in that. Give COCO's .json, VOC's .xml, or a .zip of either.")
    return files


def read_labels(files: Files, results_for: Files | None = None) -> LabelSet:
    """A list of COCO results is read by the ids of `results_for`."""
    dataset = next(iter(results_for.values())) if results_for and len(results_for) == 1 else None
    pictures: list[Picture] = []
    classes: dict[str, None] = {}
    for name, content in files.items():
        if name.lower().endswith(".xml"):
            pictures.append(picture := read_voc(content, name))
            classes |= dict.fromkeys(label.label for label in picture.labels)
        else:
            part = read_coco(content, name, dataset)
            pictures += part.pictures
            classes |= dict.fromkeys(part.classes)
    most = max((len(picture.labels) for picture in pictures), default=0)
    if len(pictures) > MAX_PICTURES or len(classes) > MAX_CLASSES or most > MAX_BOXES_A_PICTURE:
        limit = f"{MAX_PICTURES} pictures, {MAX_CLASSES} classes and {MAX_BOXES_A_PICTURE} boxes on a picture"
        raise FleetloopError(f"The labels are beyond the limit of {limit}. Bring fewer.")
    return LabelSet(tuple(pictures), tuple(classes))


def write_zip(
    pictures: Iterable[tuple[Picture, bytes]], classes: Iterable[str], kind: Format, about: str
) -> Iterator[bytes]:
    """Each picture comes with its JPEG. The classes are those to list even where no picture has one."""
    outlet, written = Outlet(), []
    with zipfile.ZipFile(outlet, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for picture, jpeg in pictures:
            archive.writestr(f"{'images/default' if kind == 'coco' else 'JPEGImages'}/{picture.name}", jpeg)
            if kind == "voc":
                archive.writestr(f"Annotations/{PurePath(picture.name).stem}.xml", write_voc(picture, about))
            written.append(picture)
            yield from outlet.drain()
        names = sorted({*classes, *(label.label for picture in written for label in picture.labels)})
        if kind == "coco":
            archive.writestr("annotations/instances_default.json", json.dumps(coco_document(written, names, about)))
        else:
            stems = "".join(f"{PurePath(picture.name).stem}\n" for picture in written)
            archive.writestr("ImageSets/Main/default.txt", stems)
            archive.writestr("labelmap.txt", "".join(f"{name}:::\n" for name in ("background", *names)))
    yield from outlet.drain()
