"""Boxes on pictures, as labelling tools exchange them: COCO JSON and Pascal VOC, and how well two sets agree."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from pipelines.layers.rows import Box

MAX_LABEL_BYTES = 100 * 2**20
MAX_PICTURES = 200_000
MAX_BOXES_A_PICTURE = 1000
MAX_CLASSES = 2000

Pixels = Annotated[float, Field(gt=-1e6, lt=1e6)]
Length = Annotated[float, Field(ge=0, lt=1e6)]
Score = Annotated[float, Field(ge=0, le=100)]
Track = Annotated[int, Field(ge=-1, lt=2**31)]


def _one_line(text: str) -> str:
    if not 0 < len(name := " ".join(text.split())) <= 100 or min(name) < " ":
        raise ValueError("a class is named by 1 to 100 characters, with no control codes")
    return name


ClassName = Annotated[str, AfterValidator(_one_line)]


@dataclass(frozen=True)
class Label(Box):
    ignored: bool = False
    """COCO's crowd, or VOC's difficult object: to find it is no credit, and to miss it no fault."""


@dataclass(frozen=True)
class Picture:
    name: str
    width: int
    height: int
    """Both are 0 where the file does not say."""
    labels: tuple[Label, ...]
    """None at all says that the picture holds no object."""


@dataclass(frozen=True)
class LabelSet:
    pictures: tuple[Picture, ...]
    classes: tuple[str, ...]
