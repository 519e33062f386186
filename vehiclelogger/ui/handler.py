"""One HTTP request: who is asking, whether they may, and the answer."""

import ipaddress
import json
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from vehiclelogger.errors import FleetloopError
from vehiclelogger.ui.api import Arguments
from vehiclelogger.ui.client import OWN_REQUEST_HEADER
from vehiclelogger.ui.navigation import MAX_GPX_BYTES

if TYPE_CHECKING:
    from vehiclelogger.ui.server import Listener

LOOPBACK = ("127.0.0.1", "::1")

_MAX_BODY_BYTES = 4096
# JSON escapes each quotation mark and line end.
_MAX_ROUTE_BYTES = 2 * MAX_GPX_BYTES
_COOKIE = "vehiclelogger_phone"
_COOKIE_LIFE_S = 400 * 24 * 3600  # The most that browsers allow.
_FILES = {
    "/": ("index.html", "text/html; charset=utf-8"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/logger.js": ("logger.js", "text/javascript"),
    "/view.js": ("view.js", "text/javascript"),
    "/driving.js": ("driving.js", "text/javascript"),
    "/route.js": ("route.js", "text/javascript"),
    "/logo.svg": ("logo.svg", "image/svg+xml"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class _Answer:
    content: bytes
    content_type: str = "application/json"
    status: HTTPStatus = HTTPStatus.OK
    headers: dict[str, str] = field(default_factory=dict)


def _refusal(status: HTTPStatus, detail: str) -> _Answer:
    return _Answer(json.dumps({"detail": detail}).encode(), status=status)


class Handler(BaseHTTPRequestHandler):
    server: "Listener"
    timeout = 10

    def do_GET(self) -> None:
        answer = self._answer()
        self.send_response(answer.status)
        content = {"Content-Type": answer.content_type, "Content-Length": str(len(answer.content))}
        for name, value in (_HEADERS | content | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.content)

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self) -> _Answer:
        most = _MAX_ROUTE_BYTES if self.path == "/api/route" and self._may_send_files() else _MAX_BODY_BYTES
        try:
            length = min(max(0, int(self.headers.get("Content-Length", 0))), most)
            given = Arguments.model_validate_json(self.rfile.read(length) or "{}")
            host, path = urlsplit(f"//{self.headers.get('Host', '')}").hostname or "", urlsplit(self.path).path
        except ValueError:
            detail = f"Send a JSON object of the action's arguments, of at most {most} bytes."
            return _refusal(HTTPStatus.BAD_REQUEST, detail)
        # Any website can point a name of its own at this computer, and would then share the page's origin.
        if host not in self.server.names and not _is_address(host):
            return _refusal(HTTPStatus.MISDIRECTED_REQUEST, "Open the page at the address that the logger printed.")
        if self.command == "GET" and path in _FILES:
            name, content_type = _FILES[path]
            return _Answer(files(__package__).joinpath("static", name).read_bytes(), content_type)
        if not self._is_from_our_page():
            return _refusal(HTTPStatus.FORBIDDEN, "Only the driver's page and the command line may ask this.")
        is_local = self.server.is_local(self.connection) and host in (*LOOPBACK, "localhost")
        try:
            return self._act(path.removeprefix("/api/"), given, is_local=is_local)
        except (FleetloopError, OSError) as error:
            return _refusal(HTTPStatus.CONFLICT, str(error))

    def _may_send_files(self) -> bool:
        """A stranger cannot make the logger hold megabytes."""
        is_known = self.server.is_local(self.connection) or self.server.api.phones.knows(self._token())
        return is_known and self._is_from_our_page()

    def _is_from_our_page(self) -> bool:
        # A browser adds a header for another website only after asking us, and we never agree.
        origin = f"http://{self.headers['Host']}"
        return OWN_REQUEST_HEADER in self.headers and self.headers.get("Origin", origin) == origin

    def _act(self, name: str, given: Arguments, *, is_local: bool) -> _Answer:
        api = self.server.api
        if self.headers[OWN_REQUEST_HEADER] not in ("page", self.server.instance):
            return _refusal(HTTPStatus.GONE, "That logger has ended, and another has its port.")
        if (self.command, name) == ("POST", "pair"):
            api.code.redeem(given.code)
            token = api.phones.add(self.client_address[0])
            cookie = f"{_COOKIE}={token}; Max-Age={_COOKIE_LIFE_S}; Path=/; HttpOnly; SameSite=Strict"
            return _Answer(b"null", headers={"Set-Cookie": cookie})
        if not is_local and not api.phones.knows(self._token()):
            return _refusal(HTTPStatus.UNAUTHORIZED, "This phone is not paired. Get a code with `vehiclelogger pair`.")
        if (action := api.actions.get((self.command, name))) is None:
            return _refusal(HTTPStatus.NOT_FOUND, "There is no such action.")
        if not is_local and not action.is_for_phones:
            return _refusal(HTTPStatus.FORBIDDEN, "Do this on the logger's own computer.")
        result = action.perform(given)
        return _Answer(result, "image/jpeg") if isinstance(result, bytes) else _Answer(json.dumps(result).encode())

    def _token(self) -> str:
        # Cookies are shared with every other port of the host, and `http.cookies` gives up at one that it dislikes.
        pairs = (cookie.strip().partition("=") for cookie in self.headers.get("Cookie", "").split(";"))
        return next((value for name, _, value in pairs if name == _COOKIE), "")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
