"""A bundle: a model in one zip file, as data alone. It is read into memory and never unpacked."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError, model_validator

from vehiclelogger.driving.preprocess import Pixels, Preprocessing, RateHz
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import replacing
from vehiclelogger.navigation.following import CONTROLS, Chassis
from vehiclelogger.navigation.paths import path_outputs
from vehiclelogger.navigation.route_map import MapView
from vehiclelogger.runs.calibration import CameraCalibration
from vehiclelogger.runs.manifest import Camera, Document, Name, Text
from vehiclelogger.runs.messages import CAMERA_PREFIX, GPS_STREAM, ROUTE_STREAM

FORMAT_VERSION = 1
MAX_BUNDLE_BYTES = 2**30
FLOAT_TOLERANCE = 1e-3
"""Far above the rounding that differs between processors, and far below what a driver would feel."""
MAX_TOLERANCE = 0.05
"""For INT8, where a rounding that differs moves a value by a whole step."""

PIXELS, FEATURES = "pixels", "features"
"""The names of the encoder's input and of the head's."""
ROUTE_MAP, SPEED = "route_map", "speed"

Inputs = dict[str, NDArray[np.uint8 | np.float32]]
"""What a model takes besides its forward camera, by name: other cameras' pictures, signals and the route map."""

_MANIFEST, _ENCODER, _HEAD, _SAMPLES = _MEMBERS = ("manifest.json", "encoder.onnx", "head.onnx", "samples.rgb")
_Number = TypeVar("_Number", bound=np.generic)
_INPUTS = "inputs/"
_MAX_MANIFEST_BYTES = 2**20


class BundleCamera(Camera):
    name: Name

    @property
    def stream(self) -> str:
        return CAMERA_PREFIX + self.name


class Output(Document):
    name: Name
    unit: Text
    """As in runs: steering is `rad` or `normalised`, left positive."""


class Paths(Document):
    """The model predicts where the car should be, and the controller makes steering and pedals of that."""

    candidates: Annotated[int, Field(ge=1, le=64)]
    ahead_ms: Annotated[tuple[Annotated[int, Field(gt=0)], ...], Field(min_length=2, max_length=64)]
    chassis: Chassis

    @model_validator(mode="after")
    def _waypoints_are_in_order(self) -> Self:
        if list(self.ahead_ms) != sorted(set(self.ahead_ms)) or self.ahead_ms[-1] < 1000:
            raise ValueError("the waypoints must be in order of time, and reach at least a second ahead")
        return self

    @property
    def outputs(self) -> tuple[Output, ...]:
        units = dict(zip(CONTROLS, ("rad", "1", "1"), strict=True)) | path_outputs(self.candidates, self.ahead_ms)
        return tuple(Output(name=name, unit=unit) for name, unit in units.items())


class Depth(Document):
    """The model's encoder gives depth. It analyses runs on the platform, and no car takes it."""

    metric: bool
    """Whether a speed gave it metres. If not, its depths are right only relative to each other."""
    calibrated: bool
    """Whether the camera that it learnt with was measured, or only assumed."""
    camera: CameraCalibration


class ModelSpec(Document):
    """What a model takes and what it gives."""

    recipe: Name
    camera: BundleCamera
    preprocessing: Preprocessing
    rate_hz: RateHz
    history: Annotated[int, Field(ge=1, le=1024)]
    """How many ticks' features the head sees."""
    outputs: Annotated[tuple[Output, ...], Field(min_length=1)]
    other_cameras: Annotated[tuple[BundleCamera, ...], Field(max_length=15)] = ()
    """They share the forward camera's preprocessing and encoder."""
    signals: Annotated[tuple[Name, ...], Field(max_length=64)] = ()
    route_map: MapView | None = None
    paths: Paths | None = None
    depth: Depth | None = None

    @model_validator(mode="after")
    def _paths_have_what_the_controller_needs(self) -> Self:
        if self.paths and (self.outputs != self.paths.outputs or SPEED not in self.signals):
            raise ValueError("a model with paths takes the speed, and gives the controls and those paths")
        return self

    @property
    def streams(self) -> frozenset[str]:
        """Those that it needs besides its forward camera's."""
        navigation = (GPS_STREAM, ROUTE_STREAM) if self.route_map else ()
        return frozenset((*(camera.stream for camera in self.other_cameras), *self.signals, *navigation))

    @property
    def predicted(self) -> list[str]:
        """The outputs that the head gives. The others are the controller's."""
        return [output.name for output in self.outputs[len(CONTROLS) if self.paths else 0 :]]

    def blank_inputs(self) -> Inputs:
        """Each input as it is when the car lacks it."""
        inputs: Inputs = {camera.stream: np.zeros(self.preprocessing.shape, np.uint8) for camera in self.other_cameras}
        inputs |= {name: np.full(1, np.nan, np.float32) for name in self.signals}
        return inputs | ({ROUTE_MAP: np.zeros(self.route_map.shape, np.uint8)} if self.route_map else {})


class BundleManifest(ModelSpec):
    format_version: Literal[1] = 1
    expected: Annotated[tuple[dict[Name, float], ...], Field(min_length=1, max_length=1024)]
    """The head's outputs after each sample picture, given a tick apart from a reset."""
    tolerance: Annotated[float, Field(ge=0, le=MAX_TOLERANCE)] = FLOAT_TOLERANCE
    """By how much another processor's outputs may differ from those."""
    lineage: dict[Name, Text] = {}

    @model_validator(mode="after")
    def _samples_cover_the_outputs(self) -> Self:
        if any(sorted(sample) != sorted(self.predicted) for sample in self.expected):
            raise ValueError("the samples do not list the model's outputs")
        return self


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: BundleManifest
    encoder: bytes = field(repr=False)
    head: bytes = field(repr=False)
    samples: Pixels = field(repr=False)
    """Preprocessed pictures, as (count, height, width, 3)."""
    sample_inputs: Inputs = field(default_factory=dict, repr=False)
    """The other inputs that go with them, each as (count, ...)."""

    def each_sample(self) -> Iterator[tuple[Pixels, Inputs]]:
        for index, pixels in enumerate(self.samples):
            yield pixels, {name: values[index] for name, values in self.sample_inputs.items()}

    @classmethod
    def open(cls, path: Path | str) -> "Bundle":
        try:
            if Path(path).stat().st_size > MAX_BUNDLE_BYTES:
                raise ValueError(f"it is larger than {MAX_BUNDLE_BYTES >> 20} MiB")
            with zipfile.ZipFile(path) as archive:
                return _read(archive, path)
        except OSError as error:
            raise FleetloopError(f"{path} cannot be read ({error.strerror}). Give the path of a bundle.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else error
            raise FleetloopError(
                f"{path} is damaged or is not a model bundle ({cause}). Fetch or export it again."
            ) from error

    def save(self, path: Path) -> None:
        """The same bundle always gives the same bytes."""
        contents = (self.manifest.model_dump_json(indent=1).encode(), self.encoder, self.head, self.samples.tobytes())
        with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for name, content in zip(_MEMBERS, contents, strict=True):
                archive.writestr(zipfile.ZipInfo(name), content)
            for name, values in self.sample_inputs.items():
                archive.writestr(zipfile.ZipInfo(_INPUTS + name), values.tobytes())


def _read(archive: zipfile.ZipFile, path: Path | str) -> Bundle:
    if _MANIFEST not in archive.namelist():
        raise ValueError(f"it has no {_MANIFEST}")
    if sum(member.file_size for member in archive.infolist()) > MAX_BUNDLE_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_BUNDLE_BYTES >> 20} MiB")
    document = json.loads(_member(archive, _MANIFEST, _MAX_MANIFEST_BYTES))
    if isinstance(document, dict) and document.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise FleetloopError(f"{path} has format version {document['format_version']!r}. Upgrade Fleetloop to open it.")
    manifest = BundleManifest.model_validate(document)
    blanks = manifest.blank_inputs()
    members = [*_MEMBERS, *(_INPUTS + name for name in blanks)]
    if sorted(archive.namelist()) != sorted(members):
        raise ValueError(f"it must hold exactly {', '.join(members)}")

    def samples_of(member: str, blank: NDArray[_Number]) -> NDArray[_Number]:
        content = _member(archive, member)
        if len(content) != len(manifest.expected) * blank.nbytes:
            raise ValueError(f"its sample {'pictures' if member == _SAMPLES else member} do not fit its manifest")
        return np.frombuffer(content, blank.dtype).reshape(-1, *blank.shape)

    pictures = samples_of(_SAMPLES, np.zeros(manifest.preprocessing.shape, np.uint8))
    inputs = {name: samples_of(_INPUTS + name, blank) for name, blank in blanks.items()}
    return Bundle(manifest, _member(archive, _ENCODER), _member(archive, _HEAD), pictures, inputs)


def _member(archive: zipfile.ZipFile, name: str, limit: int = MAX_BUNDLE_BYTES) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > limit:
        raise ValueError(f"{name} is larger than {limit >> 20} MiB")
    # zipfile bounds the memory of these two methods alone, and only in a read of a given size.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is neither stored nor deflated")
    with archive.open(member) as file:
        return file.read(member.file_size)
