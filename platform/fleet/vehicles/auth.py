from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from fleet.vehicles.models import Vehicle
from fleet.vehicles.tokens import holder_of
from vehiclelogger.sync.addresses import is_loopback


class CarRequest(HttpRequest):
    """A request that has passed `CarAuth`."""

    auth: Vehicle


class CarAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Vehicle | None:
        require_tls(request)
        return holder_of(token)


def require_tls(request: HttpRequest) -> None:
    """A proxy is on this machine too, so a request is local only if nothing says that it came through one."""
    if request.is_secure():
        return
    forwarded = request.headers.get("X-Forwarded-For", "")
    senders = [request.META["REMOTE_ADDR"], *(forwarded.split(",") if forwarded else ())]
    by_public_name = request.get_host() == urlsplit(settings.PUBLIC_URL).netloc
    if by_public_name or not all(is_loopback(sender.strip()) for sender in senders):
        raise HttpError(403, "A car's credential is taken only over HTTPS. Use the address in FLEETLOOP_URL.")


def shown_token(request: CarRequest) -> str:
    return request.headers["Authorization"].partition(" ")[2]
