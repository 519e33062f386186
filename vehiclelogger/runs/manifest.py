"""The manifest: whose drive a run is, and which sealed files make it up."""

from typing import Annotated, Literal, Self
from uuid import UUID, uuid4

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from vehiclelogger import __version__
from vehiclelogger.units import NS_PER_S

FORMAT_VERSION = 1
SEGMENT_NS = 60 * NS_PER_S
SIGNALS_TRACK = "signals"
DBC_TRACK = "dbc"

MAX_FILES = 20_000
MAX_MARKS = 10_000
MAX_FILE_BYTES = 4 * 2**30

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"
_SEGMENT = r"(segments|withheld)/[0-9]{5}"
Name = Annotated[str, StringConstraints(pattern=f"^{_NAME}$")]
Text = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]
Nanoseconds = Annotated[int, Field(gt=-(2**62), lt=2**62)]
FilePath = Annotated[
    str, StringConstraints(pattern=rf"^(dbc/{_NAME}\.dbc|{_SEGMENT}/(camera-)?{_NAME}(\.[0-9]{{1,4}})?\.mcap)$")
]


class Document(BaseModel):
    """Part of a stored format. Fields that a later release adds pass through unharmed."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, defer_build=True)


class SealedFile(Document):
    """A file that will never change. Its times are arrival times; `Timing` turns them into run time."""

    path: FilePath
    sha256: Sha256
    size: Annotated[int, Field(gt=0, le=MAX_FILE_BYTES)]
    start_ns: Nanoseconds = 0
    end_ns: Nanoseconds = 0
    streams: dict[Text, Annotated[int, Field(ge=0)]] = {}
    """How many frames, samples or fixes it holds of each stream."""

    @property
    def track(self) -> str:
        """`dbc`, `signals` or `camera-NAME`."""
        return DBC_TRACK if self.path.startswith("dbc/") else self.path.split("/")[2].partition(".")[0]

    @property
    def camera(self) -> str | None:
        return self.track.removeprefix("camera-") if self.track.startswith("camera-") else None

    @property
    def segment(self) -> int | None:
        return None if self.track == DBC_TRACK else int(self.path.split("/")[1])

    @property
    def is_withheld(self) -> bool:
        return self.path.startswith("withheld/")


def camera_track(camera: str) -> str:
    return f"camera-{camera}"


def segment_path(segment: int, track: str, *, part: int = 0, withheld: bool = False) -> str:
    """A minute has further parts where its track was cut short, by a storage error or the edge of a privacy zone."""
    return f"{'withheld' if withheld else 'segments'}/{segment:05d}/{track}{f'.{part}' if part else ''}.mcap"


class Bus(Document):
    number: Annotated[int, Field(ge=0, le=255)]
    dbc: FilePath | None = None


class SignalRule(Document):
    """A driving signal is `gain` times the sum of some DBC signals, plus `offset`."""

    bus: Name
    terms: Annotated[tuple[Text, ...], Field(min_length=1)]
    gain: float = 1.0
    offset: float = 0.0


class Vehicle(Document):
    """What a reader needs of the car's profile. Device addresses, passwords and privacy zones stay in the car."""

    model: Text = ""
    wheelbase_m: Annotated[float, Field(gt=0)] | None = None
    steering_ratio: Annotated[float, Field(gt=0)] | None = None
    steering_unit: Literal["rad", "normalised"] = "rad"
    buses: dict[Name, Bus] = {}
    signals: dict[Name, SignalRule] = {}
    auto_steering: Text | None = None
    """A CAN signal that is not zero while lane keeping or a model steers."""
    auto_speed: Text | None = None
    """The same for cruise control."""

    @model_validator(mode="after")
    def _signals_have_a_dbc(self) -> Self:
        for name, rule in self.signals.items():
            if rule.bus not in self.buses or self.buses[rule.bus].dbc is None:
                raise ValueError(f"{name} is read from the bus {rule.bus}, which has no DBC")
        return self


class Camera(Document):
    width: Annotated[int, Field(gt=0, le=16384)]
    height: Annotated[int, Field(gt=0, le=16384)]


Amount = Annotated[float, Field(ge=0, le=1e12)]


class ModelRecord(Document):
    """How one model did during a run. Angles are in the unit of its steering."""

    version: Annotated[int, Field(gt=0, lt=2**31)]
    distance_m: Amount = 0
    """While it ran, whoever steered."""
    watched_s: Amount = 0
    """While the car moved and the driver steered."""
    disagreement_rms: Amount = 0
    """Between its steering and the driver's, over that time."""
    steered_m: Amount = 0
    steered_s: Amount = 0
    takeovers: Annotated[int, Field(ge=0, lt=2**31)] = 0
    tracking_rms: Amount = 0
    """Between the angle that it asked for and the wheel's, while it steered."""
    latency_p99_ms: Amount = 0
    """From a frame's arrival to the prediction."""
    faults: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Crashes, and predictions that were not finite."""


class Capture(Document):
    """Why a clip was cut from a run. The clip keeps that run's drive and run time."""

    rule: Annotated[Text, Field(min_length=1)]
    source: UUID


class Manifest(Document):
    format_version: Literal[1] = 1
    id: UUID = Field(default_factory=uuid4)
    drive_id: UUID = Field(default_factory=uuid4)
    """Shared by every import, replay and clip of one drive, which keeps them all in one dataset split."""
    name: Text = ""
    origin: Literal["recorded", "imported", "replayed"] = "recorded"
    simulated: bool = False
    state: Literal["open", "closed", "recovered"] = "open"
    """`recovered`: the logger died with the run open, and up to its last second is missing."""
    vehicle_name: Text = ""
    driver: Text = ""
    logger_version: Text = __version__
    model_version: int | None = None
    """The model that ran in the car during the drive."""
    models: Annotated[tuple[ModelRecord, ...], Field(max_length=16)] = ()
    capture: Capture | None = None
    vehicle: Vehicle = Vehicle()
    cameras: dict[Name, Camera] = {}
    files: Annotated[tuple[SealedFile, ...], Field(max_length=MAX_FILES)] = ()
    withheld: Annotated[tuple[SealedFile, ...], Field(max_length=MAX_FILES)] = ()
    """Recorded inside a privacy zone. Being apart from `files`, they are not uploaded, replayed or exported."""
    marks_ns: Annotated[tuple[Nanoseconds, ...], Field(max_length=MAX_MARKS)] = ()
    """When the driver marked a moment, in arrival time."""

    @model_validator(mode="after")
    def _files_are_in_order(self) -> Self:
        if len({file.path for file in self.files}) < len(self.files):
            raise ValueError("a file is listed twice")
        if any(file.is_withheld for file in self.files):
            raise ValueError("a withheld file is listed for upload")
        return self

    @property
    def forward_camera(self) -> str | None:
        return "front" if "front" in self.cameras else next(iter(self.cameras), None)

    def with_files(self, *files: SealedFile) -> Self:
        shared, withheld = ([file for file in files if file.is_withheld == flag] for flag in (False, True))
        return self.model_copy(update={"files": (*self.files, *shared), "withheld": (*self.withheld, *withheld)})

    def stream_counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for file in self.files:
            for stream, count in file.streams.items():
                counts[stream] = counts.get(stream, 0) + count
        return dict(sorted(counts.items()))
