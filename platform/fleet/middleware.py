"""What holds for every request."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponseBase

from fleet.storage import store_origins
from vehiclelogger.sync.protocol import API_PREFIX

Handler = Callable[[HttpRequest], HttpResponseBase]


class PagesNeedLogin(LoginRequiredMiddleware):
    """People log in; cars show a token, which their API checks."""

    def process_view(
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase], view_args: Any, view_kwargs: Any
    ) -> HttpResponseBase | None:
        if request.path_info.startswith(f"/{API_PREFIX}"):
            return None
        return super().process_view(request, view_func, view_args, view_kwargs)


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
