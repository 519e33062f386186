from django.http import HttpRequest
from ninja.security import HttpBearer

from fleet.vehicles.models import Vehicle
from fleet.vehicles.tokens import holder_of


class CarRequest(HttpRequest):
    """A request that has passed `CarAuth`."""

    auth: Vehicle


class CarAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Vehicle | None:
        return holder_of(token)


def shown_token(request: CarRequest) -> str:
    return request.headers["Authorization"].partition(" ")[2]
