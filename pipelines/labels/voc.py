"""Pascal VOC's XML, a file for each picture. Edges count from 0, as CVAT and Label Studio write them."""

from pathlib import PurePath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from pydantic import BaseModel, ValidationError

from pipelines.labels import ClassName, Label, Length, Picture, Pixels, Score, Track
from vehiclelogger.errors import FleetloopError, first_problem

_EDGES = ("xmin", "ymin", "xmax", "ymax")


class _Size(BaseModel):
    width: Length = 0
    height: Length = 0


class _Object(BaseModel):
    name: ClassName
    xmin: Pixels
    ymin: Pixels
    xmax: Pixels
    ymax: Pixels
    difficult: bool = False
    score: Score = 1.0
    track_id: Track = 0

    @property
    def label(self) -> Label:
        # A box that was dragged upwards or leftwards is saved that way round by some tools.
        (left, right), (top, bottom) = sorted((self.xmin, self.xmax)), sorted((self.ymin, self.ymax))
        return Label(self.name, left, top, right, bottom, self.score, max(self.track_id, 0), self.difficult)


class _NoDeclarations(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities are never read")


def read_voc(content: bytes, name: str) -> Picture:
    try:
        root = ElementTree.fromstring(content.lstrip(), ElementTree.XMLParser(target=_NoDeclarations()))
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag[:40]}> and not <annotation>")
        size = _Size.model_validate(_texts(root.find("size")))
        # An object's parts, such as a head, have boxes of their own further down.
        found = [_Object.model_validate(_texts(each) | _texts(each.find("bndbox"))) for each in root.findall("object")]
    except (ValueError, LookupError, ElementTree.ParseError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise FleetloopError(f"{name} is not Pascal VOC with boxes ({cause}). Export it as VOC again.") from error
    picture = _texts(root).get("filename") or f"{PurePath(name).stem}.jpg"
    return Picture(picture, round(size.width), round(size.height), tuple(each.label for each in found))


def write_voc(picture: Picture, about: str) -> bytes:
    root = Element("annotation")
    _fill(root, folder="JPEGImages", filename=picture.name)
    _fill(SubElement(root, "source"), database="Fleetloop", annotation=about)
    _fill(SubElement(root, "size"), width=picture.width, height=picture.height, depth=3)
    _fill(root, segmented=0)
    for label in picture.labels:
        part = SubElement(root, "object")
        _fill(
            part, name=label.label, truncated=0, difficult=int(label.ignored), score=label.score, track_id=label.track
        )
        _fill(SubElement(part, "bndbox"), **dict(zip(_EDGES, label.edges, strict=True)))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8"))


def _texts(parent: Element | None) -> dict[str, str]:
    children = () if parent is None else parent
    return {child.tag: text for child in children if (text := (child.text or "").strip())}


def _fill(parent: Element, **values: object) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)
