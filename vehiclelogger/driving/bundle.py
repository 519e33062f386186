"""A bundle: a model in one zip file, as data alone. It is read into memory and never unpacked."""

import json
import math
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from vehiclelogger.driving.preprocess import Pixels, Preprocessing, RateHz
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import replacing
from vehiclelogger.runs.manifest import Camera, Document, Name, Text

FORMAT_VERSION = 1
MAX_BUNDLE_BYTES = 2**30
FLOAT_TOLERANCE = 1e-3
"""Far above the rounding that differs between processors, and far below what a driver would feel."""
MAX_TOLERANCE = 0.05
"""For INT8, where a rounding that differs moves a value by a whole step."""

PIXELS, FEATURES = "pixels", "features"
"""The names of the encoder's input and of the head's."""

_MANIFEST, _ENCODER, _HEAD, _SAMPLES = _MEMBERS = ("manifest.json", "encoder.onnx", "head.onnx", "samples.rgb")
_MAX_MANIFEST_BYTES = 2**20


class BundleCamera(Camera):
    name: Name


class Output(Document):
    name: Name
    unit: Text
    """As in runs: steering is `rad` or `normalised`, left positive."""


class ModelSpec(Document):
    """What a model takes and what it gives."""

    recipe: Name
    camera: BundleCamera
    preprocessing: Preprocessing
    rate_hz: RateHz
    history: Annotated[int, Field(ge=1, le=1024)]
    """How many ticks' features the head sees."""
    outputs: Annotated[tuple[Output, ...], Field(min_length=1)]


class BundleManifest(ModelSpec):
    format_version: Literal[1] = 1
    expected: Annotated[tuple[dict[Name, float], ...], Field(min_length=1, max_length=1024)]
    """The outputs after each sample picture, given a tick apart from a reset."""
    tolerance: Annotated[float, Field(ge=0, le=MAX_TOLERANCE)] = FLOAT_TOLERANCE
    """By how much another processor's outputs may differ from those."""
    lineage: dict[Name, Text] = {}

    @model_validator(mode="after")
    def _samples_cover_the_outputs(self) -> Self:
        if any(sorted(sample) != sorted(output.name for output in self.outputs) for sample in self.expected):
            raise ValueError("the samples do not list the model's outputs")
        return self


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: BundleManifest
    encoder: bytes = field(repr=False)
    head: bytes = field(repr=False)
    samples: Pixels = field(repr=False)
    """Preprocessed pictures, as (count, height, width, 3)."""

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


def _read(archive: zipfile.ZipFile, path: Path | str) -> Bundle:
    if _MANIFEST not in archive.namelist():
        raise ValueError(f"it has no {_MANIFEST}")
    if sum(member.file_size for member in archive.infolist()) > MAX_BUNDLE_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_BUNDLE_BYTES >> 20} MiB")
    document = json.loads(_member(archive, _MANIFEST, _MAX_MANIFEST_BYTES))
    if isinstance(document, dict) and document.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise FleetloopError(f"{path} has format version {document['format_version']!r}. Upgrade Fleetloop to open it.")
    manifest = BundleManifest.model_validate(document)
    if sorted(archive.namelist()) != sorted(_MEMBERS):
        raise ValueError(f"it must hold exactly {', '.join(_MEMBERS)}")
    shape = (len(manifest.expected), *manifest.preprocessing.shape)
    samples = np.frombuffer(_member(archive, _SAMPLES), np.uint8)
    if samples.size != math.prod(shape):
        raise ValueError("its sample pictures do not fit its manifest")
    return Bundle(manifest, _member(archive, _ENCODER), _member(archive, _HEAD), samples.reshape(shape))


def _member(archive: zipfile.ZipFile, name: str, limit: int = MAX_BUNDLE_BYTES) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > limit:
        raise ValueError(f"{name} is larger than {limit >> 20} MiB")
    # zipfile bounds the memory of these two methods alone, and only in a read of a given size.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is neither stored nor deflated")
    with archive.open(member) as file:
        return file.read(member.file_size)
