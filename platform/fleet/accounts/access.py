"""Who may do what. A page states its rule with `needs`, an API operation with `Needs`, a service with `require`."""

from collections.abc import Callable
from typing import TypeVar

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from ninja.errors import HttpError
from ninja.security import HttpBearer
from ninja.utils import check_csrf

from fleet.accounts.models import Role, Token, User
from fleet.vehicles.credentials import hash_token
from vehiclelogger.errors import FleetloopError

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


class PersonRequest(HttpRequest):
    """A request that has passed its rule."""

    user: User


class NotAllowedError(FleetloopError, PermissionDenied):
    pass


def require(by: User | None, role: Role) -> None:
    """`by` is None on the command line and for the platform's own rules, which may do anything."""
    if by is not None and not by.holds(role):
        raise NotAllowedError(f"{by} may not do this: it takes the role {role.label.lower()}. Ask an admin for it.")


def needs(role: Role) -> Callable[[View], View]:
    """The least role for a page. `fleet.middleware.EveryPageHasARule` enforces it, and refuses a page without one."""

    def mark(view: View) -> View:
        vars(view)["least_role"] = role
        return view

    return mark


class Needs(HttpBearer):
    """The least role for an API operation. Programs show a personal token, and the site's scripts their login."""

    def __init__(self, role: Role) -> None:
        super().__init__()
        self.role = role

    def __call__(self, request: HttpRequest) -> User | None:
        user = super().__call__(request) if self.header in request.headers else _logged_in(request)
        if user:
            require(user, self.role)
            request.user = user
        return user

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        found = Token.objects.select_related("user").filter(hash=hash_token(token), user__is_active=True).first()
        if found and (found.used_at is None or found.used_at.date() < timezone.now().date()):
            Token.objects.filter(pk=found.pk).update(used_at=timezone.now())
        return found.user if found else None


def _logged_in(request: HttpRequest) -> User | None:
    if not isinstance(request.user, User):
        return None
    if check_csrf(request):
        raise HttpError(403, "The request lacks the page's CSRF token. Reload the page, or use a personal token.")
    return request.user
