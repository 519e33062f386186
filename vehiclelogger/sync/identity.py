"""What a car got at enrolment."""

from uuid import UUID

from pydantic import Field

from vehiclelogger.home import CarHome
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import Document


class Identity(Document):
    url: str
    vehicle_id: UUID
    vehicle_name: str
    token: str = Field(repr=False)
    root: str = Field(repr=False)
    """The TUF root that every later one must descend from."""

    @classmethod
    def load(cls, home: CarHome) -> "Identity | None":
        return load_document(cls, home.identity) if home.identity.exists() else None

    def save(self, home: CarHome) -> None:
        save_document(self, home.identity, mode=0o600)
