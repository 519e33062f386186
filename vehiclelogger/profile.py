"""The vehicle profile: a TOML file that says which sensors a car has and how to read its buses."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from vehiclelogger.canbus.channels import bus_number
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.runs.manifest import Bus, Name, SignalRule, Text, Vehicle
from vehiclelogger.tsn import addresses
from vehiclelogger.units import FACTORS, NORMALISED, canonical_unit


def _beside_profile(path: Path, info: ValidationInfo) -> Path:
    path = Path((info.context or {}).get("folder", "."), path.expanduser())
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path.absolute()


def _factory_beside_profile(factory: str, info: ValidationInfo) -> str:
    place, _, name = factory.rpartition(":")
    return f"{_beside_profile(Path(place), info)}:{name}" if place.endswith(".py") else factory


ExistingFile = Annotated[Path, AfterValidator(_beside_profile)]
Factory = Annotated[str, AfterValidator(_factory_beside_profile)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    """A misspelt key is an error: ignoring it would record a drive with the wrong settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, path: Path, what: str) -> Self:
        try:
            content = tomllib.loads(path.read_text("utf-8-sig"))
            return cls.model_validate(content, context={"folder": path.parent})
        except ValidationError as error:
            raise FleetloopError(f"Correct the {what} {path}: {first_problem(error)}.") from error
        except (OSError, ValueError) as error:
            raise FleetloopError(f"The {what} {path} cannot be read: {error}.") from error


class Sensor(Section):
    latency_ms: Annotated[float, Field(ge=0, le=5000)] = 0.0
    """The least time from an event to its arrival at the logger."""


class VehicleSection(Section):
    name: Text = ""
    wheelbase_m: Positive | None = None
    steering_ratio: Positive | None = None


class CanSection(Sensor):
    interface: str = "socketcan"
    """One of python-can's, or `tsn`."""
    channel: str | int
    """Over TSN, `STREAM_ID/BUS_ID`."""
    bitrate: int | None = None
    fd: bool = False
    dbc: ExistingFile | None = None
    number: Annotated[int, Field(ge=0, le=255)] | None = None
    """The bus's number in runs, where the channel's last digits will not do."""
    options: dict[str, Any] = {}
    """Passed on to python-can."""

    @field_validator("channel")
    @classmethod
    def _has_one_spelling(cls, channel: str | int, info: ValidationInfo) -> str | int:
        is_tsn = info.data.get("interface") == addresses.INTERFACE
        return addresses.channel_name(*addresses.parse_channel(str(channel))) if is_tsn else channel

    @property
    def is_tsn(self) -> bool:
        return self.interface == addresses.INTERFACE

    @property
    def bus(self) -> int:
        return bus_number(self.channel) if self.number is None else self.number


class CameraSection(Sensor):
    device: str
    """A V4L2 device, an RTSP address, `tsn://STREAM_ID` or a video file."""
    width: int | None = None
    height: int | None = None
    fps: Positive = 20
    encoder: str = "auto"
    """An FFmpeg H.264 encoder. `auto` takes a hardware one that works, else libx264."""
    options: dict[str, str] = {}
    """Passed on to FFmpeg."""

    @property
    def tsn_stream(self) -> int | None:
        scheme, _, stream = self.device.partition("://")
        return addresses.parse_stream(stream) if scheme.lower() == addresses.INTERFACE else None


class GnssSection(Sensor):
    device: str
    """A serial port, tcp://HOST:PORT, or gpsd://HOST:PORT."""
    baudrate: int = 9600


class TsnSection(Section):
    links: Annotated[list[str], Field(min_length=1, max_length=4)] = [addresses.DEFAULT_LINK]
    """Ethernet interfaces or udp://HOST:PORT. A stream may come over any or all of them."""
    gptp_socket: Path | None = None
    """ptp4l's management socket."""

    @field_validator("links")
    @classmethod
    def _are_distinct_links(cls, links: list[str]) -> list[str]:
        if len(set(map(addresses.parse_link, links))) < len(links):
            raise ValueError("a link is named twice")
        return links


class PluginSection(Sensor):
    factory: Factory
    """An entry point in the group `vehiclelogger.sources`, `MODULE:CLASS`, or `FILE.py:CLASS` beside the profile."""
    options: dict[str, Any] = {}


class RecordingSection(Section):
    start_on: Literal["button", "ignition", "movement"] = "button"
    ignition_signal: str | None = None
    """A `[BUS/]MESSAGE.SIGNAL` that is not zero while the ignition is on. Without one, any CAN traffic counts."""
    stop_after_s: Positive | None = None
    """How long the ignition must be off, or the car stand, before a run that started by itself ends."""


class PageSection(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] | None = None


class UploadSection(Section):
    max_mbit_s: Positive | None = None
    metered: bool | Literal["auto"] = "auto"
    """On a metered link video waits. `auto` asks NetworkManager."""
    mb_per_day: Annotated[float, Field(ge=0)] | None = None
    mb_per_month: Annotated[float, Field(ge=0)] | None = None
    clip_mb_per_day: Annotated[float, Field(ge=0)] = 50
    """What clips may use on a metered link, or once the budget is spent."""
    video: Literal["all", "on_request"] = "all"
    delete_unsent_video: bool = False
    """Whether a full disk costs the oldest video that nobody has asked for, rather than the recording."""


class ModelSection(Section):
    provider: Annotated[str, Field(pattern=r"^[A-Za-z0-9]{1,40}ExecutionProvider$")] = "CPUExecutionProvider"
    """One of ONNX Runtime's execution providers."""
    latency_budget_ms: Positive | None = None
    """The longest that a new model may take for a picture. Without one, the time between two of its ticks."""


class PrivacyZone(Section):
    latitude: Annotated[float, Field(ge=-90, le=90)]
    longitude: Annotated[float, Field(ge=-180, le=180)]
    radius_m: Positive


class SignalSection(Section):
    bus: Name
    signal: str | None = None
    sum: list[str] = []
    mean: list[str] = []
    unit: str | None = None
    range: tuple[float, float] | None = None
    """The readings of a pedal when released and when floored."""
    invert: bool = False

    def rule(self, name: str) -> SignalRule:
        if name not in FACTORS:
            raise ValueError(f"signals.{name} is not one of {', '.join(FACTORS)}")
        if [bool(self.signal), bool(self.sum), bool(self.mean)].count(True) != 1:
            raise ValueError(f"signals.{name} needs exactly one of signal, sum and mean")
        terms = (self.signal,) if self.signal else tuple(self.sum or self.mean)
        gain, offset = self._scale(name)
        sign = -1 if self.invert else 1
        return SignalRule(bus=self.bus, terms=terms, gain=sign * gain / (len(self.mean) or 1), offset=sign * offset)

    def _scale(self, name: str) -> tuple[float, float]:
        factors = FACTORS[name]
        is_pedal = "1" in factors
        if self.range:
            released, floored = self.range
            if not is_pedal or self.unit or released == floored:
                raise ValueError(f"signals.{name}: range is for pedals, takes two different readings and no unit")
            return 1 / (floored - released), -released / (floored - released)
        # A steering angle with no unit could be degrees or radians, and a guess would spoil every label.
        unit = canonical_unit(self.unit or ("1" if is_pedal else ""))
        if unit not in factors:
            raise ValueError(f"signals.{name} needs a unit, one of {', '.join(factors)}")
        return factors[unit], 0.0


class OverrideSection(Section):
    """A signal by which the car says that the driver acts: it is then further than `tolerance` from `released`."""

    bus: Name
    signal: str
    released: float = 0.0
    tolerance: Annotated[float, Field(ge=0)] = 0.0


class AutomationSection(Section):
    """Signals, as `[BUS/]MESSAGE.SIGNAL`, that are not zero while the car drives itself."""

    steering: Text | None = None
    speed: Text | None = None


class Profile(Section):
    vehicle: VehicleSection = VehicleSection()
    can: dict[Name, CanSection] = {}
    signals: dict[Name, SignalSection] = {}
    override: dict[Name, OverrideSection] = {}
    automation: AutomationSection = AutomationSection()
    camera: dict[Name, CameraSection] = {}
    gnss: GnssSection | None = None
    tsn: TsnSection = TsnSection()
    plugin: dict[Name, PluginSection] = {}
    recording: RecordingSection = RecordingSection()
    page: PageSection = PageSection()
    upload: UploadSection = UploadSection()
    model: ModelSection = ModelSection()
    privacy_zone: list[PrivacyZone] = []

    @classmethod
    def load(cls, path: Path) -> "Profile":
        return cls.read(path, "profile")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        numbers = [section.bus for section in self.can.values()]
        if len(set(numbers)) < len(numbers) or max(numbers, default=0) > 255:
            raise ValueError("each can section needs a bus number of its own, up to 255: give it `number = N`")
        if self.privacy_zone and not self.gnss:
            raise ValueError("a privacy_zone needs a [gnss] section, or the car would count as inside it for ever")
        for name, section in self.signals.items():
            section.rule(name)
        for table, sections in (("signals", self.signals), ("override", self.override)):
            for name, bus in ((name, section.bus) for name, section in sections.items()):
                if bus not in self.can or self.can[bus].dbc is None:
                    raise ValueError(f"{table}.{name} needs a section [can.{bus}] with a dbc")
        return self

    @model_validator(mode="after")
    def _streams_are_distinct(self) -> Self:
        channels = [str(section.channel) for section in self.can.values() if section.is_tsn]
        streams = [stream for section in self.camera.values() if (stream := section.tsn_stream) is not None]
        streams += {addresses.parse_channel(channel)[0] for channel in channels}
        if len(set(channels)) < len(channels) or len(set(streams)) < len(streams):
            raise ValueError("each TSN camera needs a stream of its own, and each TSN bus a channel of its own")
        return self

    def describe(self) -> Vehicle:
        """The part that goes into each run's manifest."""
        steering = self.signals.get("steering")
        return Vehicle(
            model=self.vehicle.name,
            wheelbase_m=self.vehicle.wheelbase_m,
            steering_ratio=self.vehicle.steering_ratio,
            steering_unit="normalised" if steering and canonical_unit(steering.unit or "") == NORMALISED else "rad",
            buses={
                name: Bus(number=section.bus, dbc=_dbc_path(name) if section.dbc else None)
                for name, section in self.can.items()
            },
            signals={name: section.rule(name) for name, section in self.signals.items()},
            auto_steering=self.automation.steering,
            auto_speed=self.automation.speed,
        )

    def dbc_files(self) -> dict[str, bytes]:
        """The DBCs that go into each run, by their path in it."""
        return {_dbc_path(name): section.dbc.read_bytes() for name, section in self.can.items() if section.dbc}


def _dbc_path(bus: str) -> str:
    return f"dbc/{bus}.dbc"
