"""What holds for every request."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

from fleet.accounts.access import require
from fleet.accounts.models import User
from fleet.storage import store_origins

Handler = Callable[[HttpRequest], HttpResponseBase]


class EveryPageHasARule(LoginRequiredMiddleware):
    """A page is refused unless it says who may see it. The APIs check their own callers."""

    def process_view(
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase], view_args: Any, view_kwargs: Any
    ) -> HttpResponseBase | None:
        if request.path_info.startswith("/api/") or not getattr(view_func, "login_required", True):
            return None
        if not isinstance(request.user, User):
            return self.handle_no_permission(request, view_func)
        if (role := getattr(view_func, "least_role", None)) is None:
            raise PermissionDenied
        require(request.user, role)
        return None


def content_security_policy(get_response: Handler) -> Handler:
    def add_policy(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        sources = {
            "default-src": ["'self'"],
            "img-src": ["'self'", "data:", *_tile_origins(settings.MAP_TILE_URL)],
            "media-src": ["'self'", *store_origins()],
            "object-src": ["'none'"],
            "base-uri": ["'none'"],
            "form-action": ["'self'"],
            "frame-ancestors": ["'none'"],
        }
        response["Content-Security-Policy"] = "; ".join(" ".join([kind, *allowed]) for kind, allowed in sources.items())
        return response

    return add_policy


def _tile_origins(template: str) -> list[str]:
    url = urlsplit(template)
    # In a tile URL, {s} stands for any of several subdomains.
    return [f"{url.scheme}://{url.netloc.replace('{s}', '*')}"] if url.netloc else []
