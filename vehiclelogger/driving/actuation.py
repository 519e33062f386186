"""`actuation.toml`: the car's own leave to be driven, and the limits under which it is. No platform can write it."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vehiclelogger.driving.controller import Gains
from vehiclelogger.driving.safety import Limits
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Factory, Positive, Profile, Section
from vehiclelogger.runs.manifest import Name
from vehiclelogger.units import FACTORS

MEASURED = ("steering", "speed")

# The loop opens each bus a second time, to hear it without the recorder's batching, and few adapters allow that.
_INTERFACES = ("socketcan", "virtual")
_MPS_PER_KMH = FACTORS["speed"]["km/h"]

Share = Annotated[float, Field(ge=0, le=1)]
Gain = Annotated[float, Field(ge=0)]


class LimitsSection(Section):
    angle_deg: Positive = 90
    rate_deg_per_s: Positive = 180
    speed_kmh: Positive = 30
    torque: Share = 0.5
    torque_per_s: Positive = 2
    throttle: Share = 0.3
    brake: Share = 0.3

    def in_si(self) -> Limits:
        angle_rad, rate_radps = math.radians(self.angle_deg), math.radians(self.rate_deg_per_s)
        speed_mps = self.speed_kmh * _MPS_PER_KMH
        return Limits(angle_rad, rate_radps, speed_mps, self.torque, self.torque_per_s, self.throttle, self.brake)


class PidSection(Section):
    feedforward: Gain | None = None
    proportional: Gain = Gains.proportional
    integral_per_s: Gain = Gains.integral_per_s
    derivative_s: Gain = Gains.derivative_s
    max_integral: Gain = Gains.max_trim_rad

    def gains(self, *, for_angle: bool) -> Gains:
        feedforward = float(for_angle) if self.feedforward is None else self.feedforward
        return Gains(feedforward, self.proportional, self.integral_per_s, self.derivative_s, self.max_integral)


class Actuation(Section):
    actuator: Factory
    bus: Name
    pinned: str = ""
    pedals: Literal["driver", "cruise", "model"] = "driver"
    cruise_kmh: Positive | None = None
    limits: LimitsSection = LimitsSection()
    pid: PidSection = PidSection()

    @classmethod
    def load(cls, path: Path, profile: Profile, dbc_files: Mapping[str, bytes]) -> "Actuation":
        """It raises unless this profile gives the safety machine all it needs, and is the one that was pinned."""
        actuation = cls.read(path, "file")
        actuation._check(profile)
        if actuation.pinned != (pin := pin_of(profile, dbc_files)):
            raise FleetloopError(
                f"{path} is not pinned to this profile and its DBCs. Check their steering, speed and override "
                f'signals in the car, and then write pinned = "{pin}" at the top of that file.'
            )
        return actuation

    @property
    def cruise_mps(self) -> float:
        return (self.cruise_kmh or 0) * _MPS_PER_KMH

    @model_validator(mode="after")
    def _cruises_within_the_limit(self) -> Self:
        if (self.pedals == "cruise") != (self.cruise_kmh is not None):
            raise ValueError('cruise_kmh and pedals = "cruise" go together')
        if (self.cruise_kmh or 0) >= self.limits.speed_kmh:
            raise ValueError("cruise_kmh must be below limits.speed_kmh")
        return self

    def _check(self, profile: Profile) -> None:
        overrides = ("steering", "brake", *(() if self.pedals == "driver" else ("throttle",)))
        missing = [f"[signals.{name}]" for name in MEASURED if name not in profile.signals]
        missing += [f"[override.{name}]" for name in overrides if name not in profile.override]
        if self.bus not in profile.can or profile.can[self.bus].dbc is None:
            missing.append(f"[can.{self.bus}] with a dbc")
        if missing:
            raise FleetloopError(f"Actuation needs {', '.join(missing)}. Add that to the profile.")
        if profile.describe().steering_unit != "rad":
            raise FleetloopError("Actuation needs a true steering angle. Give signals.steering in deg or rad.")
        for name in sorted(self.buses(profile)):
            if (interface := profile.can[name].interface) not in _INTERFACES:
                raise FleetloopError(
                    f"Actuation cannot hear can.{name} in time over {interface}. Connect that bus through SocketCAN."
                )

    def buses(self, profile: Profile) -> set[str]:
        """Those that the control loop hears or sends on."""
        measured = (profile.signals[name].bus for name in MEASURED)
        return {self.bus, *measured, *(section.bus for section in profile.override.values())}


def pin_of(profile: Profile, dbc_files: Mapping[str, bytes]) -> str:
    """A digest of all that gives the safety machine's inputs their meaning."""
    parts = profile.model_dump(mode="json", exclude_defaults=True)
    pinned = {name: parts.get(name, {}) for name in ("can", "override", "camera", "plugin")}
    pinned["signals"] = {name: parts.get("signals", {}).get(name) for name in MEASURED}
    pinned["dbc"] = {path: hashlib.sha256(content).hexdigest() for path, content in dbc_files.items()}
    for section in pinned["can"].values():
        section.pop("dbc", None)
        if section.get("interface") == "virtual":  # It has no wires, and each simulated car names its own.
            del section["channel"]
    return hashlib.sha256(json.dumps(pinned, sort_keys=True).encode()).hexdigest()[:32]
