"""What scoring gives. It is apart from the scoring, which is slow to load."""

from pydantic import BaseModel, Field


class Figures(BaseModel):
    """Null where there is nothing to divide by. All but mAP are at an IoU of 0.5."""

    labelled: int
    found: int
    iou: float | None = Field(description="The mean over the boxes that match a label.")
    precision: float | None
    recall: float | None
    map: float | None = Field(description="COCO's: the mean over IoUs from 0.5 to 0.95.")
    map_50: float | None
    map_75: float | None


class Scores(BaseModel):
    pictures: int
    overall: Figures
    classes: dict[str, Figures]
