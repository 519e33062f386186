from typing import Literal

from pydantic import BaseModel, Field


class Distance(BaseModel):
    label: str
    track: int
    box: tuple[float, float, float, float] = Field(description="Left, top, right and bottom, in the camera's pixels.")
    distance: float = Field(description="Over the ground from the camera, in metres if the frame is `metric`.")


class DepthFrame(BaseModel):
    time_s: float
    until_s: float = Field(description="The last video frame for which it holds.")
    camera: str
    model: str
    metric: bool = Field(description="If not, depths and distances are right only relative to each other.")
    calibrated: bool = Field(description="If not, the lens is assumed, and so is how far to the side a point lies.")
    top: float = Field(description="With `bottom`, the band of the picture that it covers, as shares of its height.")
    bottom: float
    levels: str = Field(description="A grey PNG in Base64. The depth along the camera's axis is 200^(level/255).")
    coloured: str = Field(description="The same in colour.")
    above: str = Field(description="The point cloud from above, as a PNG in Base64.")
    objects: list[Distance] = Field(description="Empty until the run's objects have been analysed.")


class DepthSpan(BaseModel):
    labelled_by: Literal["model"] = "model"
    above_m: int = Field(description="The side of the square that `above` shows.")
    frames: list[DepthFrame]
