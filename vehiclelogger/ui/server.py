"""Serves the driver's page and the command line: always on loopback, and on the car's network if the profile says."""

import json
import logging
import socket
import sys
import threading
from socketserver import ThreadingTCPServer
from typing import Self
from uuid import uuid4

from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.profile import PageSection
from vehiclelogger.ui.api import Api
from vehiclelogger.ui.handler import LOOPBACK, Handler

logger = logging.getLogger(__name__)

DEFAULT_PORT = 8642

_EVERYWHERE = "0.0.0.0"
_IP_FREEBIND = 15
_MAX_PHONE_CONNECTIONS = 32

_Request = socket.socket | tuple[bytes, socket.socket]


class Listener(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 32

    def __init__(self, host: str, port: int, api: Api, instance: str) -> None:
        self.api, self.instance = api, instance
        own_name = socket.gethostname().lower()
        self.names = {"localhost", host.lower(), own_name, f"{own_name}.local"}
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._phone_connections: set[_Request] = set()
        super().__init__((host, port), Handler)
        self.port: int = self.socket.getsockname()[1]

    @staticmethod
    def is_local(connection: _Request) -> bool:
        return (
            isinstance(connection, socket.socket)
            and connection.getsockname()[0] in LOOPBACK
            and connection.getpeername()[0] in LOOPBACK
        )

    def server_bind(self) -> None:
        # The car's Wi-Fi may come up after the logger does.
        self.socket.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        super().server_bind()

    def process_request(self, request: _Request, client_address: tuple[str, int]) -> None:
        """Each connection costs a thread, and the network may not have as many as it likes."""
        if not self.is_local(request):
            if len(self._phone_connections) >= _MAX_PHONE_CONNECTIONS:
                self.shutdown_request(request)
                return
            self._phone_connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: _Request) -> None:
        self._phone_connections.discard(request)
        super().shutdown_request(request)

    def handle_error(self, request: _Request, client_address: tuple[str, int]) -> None:
        if not isinstance(sys.exception(), OSError):  # Phones sleep, and leave the network, in mid-request.
            logger.exception("The page could not answer")


class PageServer:
    """A port that is taken, or an address that is wrong, is a problem to show. The car records all the same."""

    def __init__(self, api: Api, home: CarHome, settings: PageSection) -> None:
        self._api, self._home, self._instance = api, home, str(uuid4())
        host = settings.host
        self._listeners = [self._listen(_EVERYWHERE if host == _EVERYWHERE else LOOPBACK[0], settings.port)]
        port = self._listeners[0].port
        api.addresses = [f"http://{LOOPBACK[0]}:{port}/"]
        if host in (LOOPBACK[0], "localhost"):
            return
        try:
            if host != _EVERYWHERE:
                self._listeners.append(Listener(host, port, api, self._instance))
        except (OSError, UnicodeError) as error:
            api.problems.append(f"The page cannot be served at {host} ({error}). Correct [page] in the profile.")
        else:
            name = f"{socket.gethostname()}.local" if host in (_EVERYWHERE, "::") else host
            api.addresses.append(f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/")

    def __enter__(self) -> Self:
        address = {"port": self._listeners[0].port, "instance": self._instance}
        write_atomically(self._home.control, json.dumps(address).encode())
        for listener in self._listeners:
            threading.Thread(target=listener.serve_forever, args=(0.1,), name="page", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._home.control.unlink(missing_ok=True)
        for listener in self._listeners:
            listener.shutdown()
            listener.server_close()

    def _listen(self, host: str, port: int | None) -> Listener:
        try:
            return Listener(host, DEFAULT_PORT if port is None else port, self._api, self._instance)
        except OSError as error:
            if port is not None:
                self._api.problems.append(f"The page cannot have port {port} ({error.strerror}). Choose another.")
            return Listener(host, 0, self._api, self._instance)
