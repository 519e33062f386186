"""What a car got at enrolment."""

from typing import TYPE_CHECKING
from uuid import UUID

from pydantic import Field

from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import Document

if TYPE_CHECKING:
    from vehiclelogger.sync.client import PlatformClient


class Identity(Document):
    url: str
    vehicle_id: UUID
    vehicle_name: str
    token: str = Field(repr=False)
    root: str = Field(repr=False)
    """The TUF root that every later one must descend from."""
    ca: str | None = Field(default=None, repr=False)
    """The platform's private certificate authority, in PEM form."""

    @classmethod
    def load(cls, home: CarHome) -> "Identity | None":
        return load_document(cls, home.identity) if home.identity.exists() else None

    @classmethod
    def require(cls, home: CarHome) -> "Identity":
        if (identity := cls.load(home)) is None:
            raise FleetloopError("This car is not enrolled. Run `vehiclelogger enrol URL CODE` first.")
        return identity

    def client(self, home: CarHome | None = None) -> "PlatformClient":
        # The recorder needs the car's name, and no HTTP.
        from vehiclelogger.sync.client import PlatformClient
        from vehiclelogger.sync.trusted_time import TrustedTime

        return PlatformClient(self.url, TrustedTime(home or CarHome.from_environment()), self.token, self.ca)

    def save(self, home: CarHome) -> None:
        save_document(self, home.identity, mode=0o600)
