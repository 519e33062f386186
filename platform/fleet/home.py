"""Where the platform keeps its state."""

from dataclasses import dataclass
from pathlib import Path

from vehiclelogger.home import fleetloop_home


@dataclass(frozen=True)
class PlatformHome:
    root: Path

    @classmethod
    def from_environment(cls) -> "PlatformHome":
        return cls(fleetloop_home() / "platform")

    @property
    def database(self) -> Path:
        return self.root / "fleetloop.sqlite3"

    @property
    def keys(self) -> Path:
        """The keys that sign what cars install."""
        return self.root / "keys"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def services(self) -> Path:
        """The local services' ports, secrets and data."""
        return self.root / "services"

    @property
    def programs(self) -> Path:
        """A conda environment, for the servers that are not on PATH."""
        return self.root / "programs"
