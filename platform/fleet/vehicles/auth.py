from django.http import HttpRequest
from ninja.security import HttpBearer

from fleet.vehicles.credentials import hash_token
from fleet.vehicles.models import Vehicle


class CarRequest(HttpRequest):
    """A request that has passed `CarAuth`."""

    auth: Vehicle


class CarAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Vehicle | None:
        return Vehicle.objects.filter(token_hash=hash_token(token)).first()
