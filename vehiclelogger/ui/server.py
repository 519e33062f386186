"""The running logger's HTTP interface, on loopback. Its port and token are in a file that only its user can read."""

import json
import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.status import car_status

_MAX_BODY_BYTES = 4096


class ControlServer(ThreadingHTTPServer):
    def __init__(self, recorder: Recorder, home: CarHome, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.token = secrets.token_urlsafe()
        self.actions: dict[tuple[str, str], Callable[[dict[str, Any]], object]] = {
            ("GET", "/api/status"): lambda _: car_status(home, recorder),
            ("POST", "/api/start"): lambda body: {
                "id": str(recorder.start_run(driver=body.get("driver", "")).manifest.id)
            },
            ("POST", "/api/stop"): lambda _: {"id": str(recorder.stop_run().id)},
        }
        self._home = home

    def __enter__(self) -> Self:
        address = {"port": self.server_port, "token": self.token}
        write_atomically(self._home.control, json.dumps(address).encode(), mode=0o600)
        threading.Thread(target=self.serve_forever, args=(0.1,), name="control", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._home.control.unlink(missing_ok=True)
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ControlServer
    timeout = 10

    def do_GET(self) -> None:
        status, answer = self._act()
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _act(self) -> tuple[HTTPStatus, object]:
        if not secrets.compare_digest(
            self.headers.get("Authorization", "").encode(), f"Bearer {self.server.token}".encode()
        ):
            return HTTPStatus.UNAUTHORIZED, {"detail": "The token is wrong."}
        action = self.server.actions.get((self.command, self.path))
        if action is None:
            return HTTPStatus.NOT_FOUND, {"detail": "There is no such action."}
        try:
            length = min(max(0, int(self.headers.get("Content-Length", 0))), _MAX_BODY_BYTES)
            body = dict(json.loads(self.rfile.read(length) or "{}"))
        except (ValueError, TypeError):
            return HTTPStatus.BAD_REQUEST, {"detail": f"Send a JSON object of at most {_MAX_BODY_BYTES} bytes."}
        try:
            return HTTPStatus.OK, action(body)
        except (FleetloopError, OSError) as error:
            return HTTPStatus.CONFLICT, {"detail": str(error)}
