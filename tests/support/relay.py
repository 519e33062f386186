"""A link that a test can cut."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    """Passes TCP from a loopback port of its own to `url`."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target = "127.0.0.1", urlsplit(url).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.sent = self.cuts = 0
        self.is_up = True
        self.cut_every_bytes = None
        self.answer = None
        """Bytes to give in place of the target's."""
        self.sockets, self.lock = set(), threading.Lock()

    def count(self, size):
        with self.lock:
            before, self.sent = self.sent, self.sent + size
            if self.cut_every_bytes and before // self.cut_every_bytes < self.sent // self.cut_every_bytes:
                self.cuts += 1
                for each in list(self.sockets):
                    with suppress(OSError):
                        each.shutdown(socket.SHUT_RDWR)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        if not relay.is_up:
            return
        with suppress(OSError), socket.create_connection(relay.target) as target:
            relay.sockets |= {self.request, target}
            threading.Thread(target=self._answer, args=[target], daemon=True).start()
            while data := self.request.recv(2**16):
                relay.count(len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def _answer(self, target):
        with suppress(OSError):
            while data := target.recv(2**16):
                self.request.sendall(self.server.answer or data)


@contextmanager
def relay_to(url):
    with Relay(url) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        yield relay
        relay.shutdown()
