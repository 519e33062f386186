"""Where state lives."""

import os
from dataclasses import dataclass
from pathlib import Path


def fleetloop_home() -> Path:
    if chosen := os.environ.get("FLEETLOOP_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "fleetloop"


@dataclass(frozen=True)
class CarHome:
    """The folder through which a car's processes meet."""

    root: Path

    @classmethod
    def from_environment(cls) -> "CarHome":
        return cls(fleetloop_home() / "car")

    @property
    def profile(self) -> Path:
        return self.root / "profile.toml"

    @property
    def actuation(self) -> Path:
        """Only this file lets a model steer, and only a person at the car's computer writes it."""
        return self.root / "actuation.toml"

    @property
    def calibration(self) -> Path:
        return self.root / "calibration.json"

    @property
    def identity(self) -> Path:
        return self.root / "identity.json"

    @property
    def spool(self) -> Path:
        return self.root / "spool"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def trust(self) -> Path:
        """The TUF metadata that the car has verified."""
        return self.root / "trust"

    @property
    def capture_rules(self) -> Path:
        """As the platform signed them for the car's group. Absent if there are none."""
        return self.root / "capture-rules.json"

    @property
    def group_profile(self) -> Path:
        """The settings that the platform signed for the car's group. Absent if there are none."""
        return self.root / "group-profile.toml"

    @property
    def checkup(self) -> Path:
        """What `doctor` last found."""
        return self.root / "checkup.json"

    @property
    def live(self) -> Path:
        """Locks, queues and status: nothing here matters after a restart."""
        return self.root / "live"

    @property
    def arming_key(self) -> Path:
        return self.live / "arming.key"

    @property
    def control(self) -> Path:
        """Where the running logger listens."""
        return self.live / "control.json"
