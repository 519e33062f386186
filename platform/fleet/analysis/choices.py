"""What an export of labels holds. The page, the API and the command share it."""

from typing import Literal

from ninja import Field, Schema

from fleet.review.api.parameters import Seconds
from fleet.texts import Words
from vehiclelogger.units import NS_PER_S


class ExportChoices(Schema):
    format: Literal["coco", "voc"] = "coco"
    boxes: Literal["model", "imported", "none"] = Field(
        "model", description="The objects layer's, the labels, or none."
    )
    every_s: float = Field(1, ge=0.01, le=3600, description="Between pictures, but every labelled frame goes.")
    camera: Words = Field("", description="Empty for all of them.")
    start_s: Seconds | None = None
    end_s: Seconds | None = None
    blur: bool = Field(False, description="Blur the people and vehicles that were detected. A detector misses some.")

    def covers(self, time_ns: int) -> bool:
        time_s = time_ns / NS_PER_S
        return (self.start_s is None or self.start_s <= time_s) and (self.end_s is None or time_s < self.end_s)
