"""The part of a profile that the platform may set for a group of cars.

What is not listed here stays the car's own, also when profiles gain new sections. So nothing that is pushed can let a
model steer, name code, a device or a file, open the driver's page, or keep a sensor from opening.
"""

import tomllib
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.profile import (
    ModelSection,
    PrivacyZone,
    Profile,
    RecordingSection,
    Section,
    Sensor,
    SignalSection,
    UploadSection,
    VehicleSection,
)
from vehiclelogger.runs.manifest import Name

MAX_LENGTH = 2**16
_HARMLESS_TO_ACTUATION = {"recording", "upload", "privacy_zone"}


class GroupProfile(Section):
    vehicle: VehicleSection = VehicleSection()
    signals: dict[Name, SignalSection] = {}
    can: dict[Name, Sensor] = {}
    camera: dict[Name, Sensor] = {}
    gnss: Sensor = Sensor()
    recording: RecordingSection = RecordingSection()
    upload: UploadSection = UploadSection()
    model: ModelSection = ModelSection()
    privacy_zone: Annotated[list[PrivacyZone], Field(max_length=100)] = []
    """These come on top of the car's own."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(text) > MAX_LENGTH:
            raise FleetloopError(f"A group's profile has at most {MAX_LENGTH} characters. Shorten it.")
        try:
            return cls.model_validate(tomllib.loads(text))
        except ValidationError as error:
            if (problem := error.errors()[0])["type"] == "extra_forbidden":
                key = ".".join(map(str, problem["loc"]))
                raise FleetloopError(
                    f"A group's profile cannot set {key}. Check the spelling, or set it in each car's own profile."
                ) from error
            raise FleetloopError(f"Correct the group's profile: {first_problem(error)}.") from error
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise FleetloopError(f"The group's profile is not TOML: {error}.") from error

    @model_validator(mode="after")
    def _signals_are_rules(self) -> Self:
        for name, section in self.signals.items():
            section.rule(name)
        return self

    def over(self, own: Profile, *, actuates: bool) -> Profile:
        """The car's profile with these settings, if the car can record with all of them."""
        if actuates and (touched := sorted(self.model_fields_set - _HARMLESS_TO_ACTUATION)):
            raise FleetloopError(f"A car that a model may steer keeps its own [{touched[0]}].")
        if self.signals and own.privacy_zone:
            # Driving signals leave a zone, and a rule could put the position into one.
            raise FleetloopError("A car with a privacy zone keeps its own [signals].")
        merged, pushed = own.model_dump(exclude_unset=True), self.model_dump(exclude_unset=True)
        merged["privacy_zone"] = [*merged.get("privacy_zone", ()), *pushed.pop("privacy_zone", ())]
        sensors = [(kind, name, keys) for kind in ("can", "camera") for name, keys in pushed.pop(kind, {}).items()]
        for kind, name, keys in sensors:
            if name not in merged.get(kind, ()):
                raise FleetloopError(f"The car has no [{kind}.{name}].")
            merged[kind][name] |= keys
        if "gnss" in pushed and not own.gnss:
            raise FleetloopError("The car has no [gnss].")
        try:
            profile = Profile.model_validate(merged | {key: merged.get(key, {}) | keys for key, keys in pushed.items()})
        except ValidationError as error:
            raise FleetloopError(f"With the car's own profile, {first_problem(error)}.") from error
        if self.signals or self.recording.ignition_signal:
            _check_signals(profile)
        if profile.model.provider != own.model.provider:
            _check_provider(profile.model.provider)
        return profile


def with_group(own: Profile, home: CarHome) -> Profile:
    """If the car's own profile has changed, so that its group's no longer fits, it records with its own."""
    try:
        return GroupProfile.parse(home.group_profile.read_text()).over(own, actuates=home.actuation.exists())
    except (FleetloopError, OSError, UnicodeError):  # There is none, or the worker reports what is wrong with it.
        return own


class ProfileWatch:
    """The profile that the logger should run with, cheap enough to ask for several times a second."""

    def __init__(self, own: Profile, home: CarHome) -> None:
        self._own, self._home = own, home
        self._profile, self._changed_ns = own, 0

    def profile(self) -> Profile:
        if (changed := changed_ns(self._home.group_profile)) != self._changed_ns:
            self._profile, self._changed_ns = with_group(self._own, self._home), changed
        return self._profile


def changed_ns(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def note_own_profile(home: CarHome, path: Path) -> None:
    """Tell the worker which profile the logger runs with."""
    write_atomically(_note(home), bytes(path.absolute()))


def own_profile(home: CarHome) -> Profile:
    noted = [Path(_note(home).read_text())] if _note(home).exists() else []
    return next((Profile.load(path) for path in (*noted, home.profile) if path.is_file()), Profile())


def profile_in_force(home: CarHome) -> Profile:
    return with_group(own_profile(home), home)


def _note(home: CarHome) -> Path:
    return home.live / "profile.path"


def _check_signals(profile: Profile) -> None:
    from vehiclelogger.runs.signals import SignalDecoder, VehicleDecoder, load_databases

    vehicle = profile.describe()
    databases = load_databases(vehicle, profile.dbc_files().__getitem__)
    SignalDecoder(vehicle, databases)
    if name := profile.recording.ignition_signal:
        VehicleDecoder(vehicle, databases, [name])


def _check_provider(provider: str) -> None:
    import onnxruntime

    if provider not in onnxruntime.get_available_providers():
        raise FleetloopError(f"The car's ONNX Runtime has no {provider}.")
