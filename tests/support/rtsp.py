"""An RTSP camera on loopback: RFC 2326 with Basic authentication, and H.264 as RFC 6184 over the same connection."""

import base64
import itertools
import socket
import struct
import threading
from contextlib import suppress

_MTU = 200  # Small, so that test pictures are cut into fragments too.


def nal_units(annex_b):
    return [piece.rstrip(b"\0") for piece in annex_b.split(b"\0\0\1")[1:]]


class RtspCamera:
    """Plays (number in order of display, Annex B) pictures round and round. SPS and PPS travel only in the SDP."""

    def __init__(self, pictures, *, fps=20, speed=1, first=0, login=None):
        self.pictures, self.fps, self.speed, self.first, self.login = pictures, fps, speed, first, login
        self.port = 0
        self.is_silent = False

    @property
    def url(self):
        return f"rtsp://{self.login + '@' if self.login else ''}127.0.0.1:{self.port}/stream"

    def __enter__(self):
        """Switch it on, at the same port as before."""
        self._off = threading.Event()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._listener.settimeout(0.05)
        self.port = self._listener.getsockname()[1]
        self._threads = [threading.Thread(target=self._accept, daemon=True)]
        self._threads[0].start()
        return self

    def __exit__(self, *_):
        self._off.set()
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def _accept(self):
        while not self._off.is_set():
            with suppress(TimeoutError):
                connection, _ = self._listener.accept()
                self._threads.append(threading.Thread(target=self._serve, args=(connection,), daemon=True))
                self._threads[-1].start()

    def _serve(self, connection):
        connection.settimeout(10)
        with connection, connection.makefile("r", newline="") as lines, suppress(OSError):
            while request := [line.strip() for line in itertools.takewhile(str.strip, lines)]:
                method, headers = request[0].split()[0], dict(line.split(": ", 1) for line in request[1:])
                status, extra, body = self._answer(method, headers)
                head = [f"RTSP/1.0 {status}", f"CSeq: {headers['CSeq']}", f"Content-Length: {len(body)}", *extra]
                connection.sendall(("\r\n".join(head) + "\r\n\r\n" + body).encode())
                if method == "PLAY":
                    self._play(connection)
                    return

    def _answer(self, method, headers):
        if self.login and headers.get("Authorization") != f"Basic {base64.b64encode(self.login.encode()).decode()}":
            return "401 Unauthorized", ['WWW-Authenticate: Basic realm="camera"'], ""
        if method == "DESCRIBE":
            sets = [
                base64.b64encode(unit).decode() for unit in nal_units(self.pictures[0][1]) if unit[0] & 31 in (7, 8)
            ]
            lines = ["v=0", "o=- 0 0 IN IP4 127.0.0.1", "s=camera", "t=0 0", "m=video 0 RTP/AVP 96"]
            lines += ["a=rtpmap:96 H264/90000", f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={','.join(sets)}"]
            return "200 OK", ["Content-Type: application/sdp"], "\r\n".join([*lines, "a=control:video", ""])
        return "200 OK", ["Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"], ""

    def _play(self, connection):
        sequence = itertools.count(1)
        for index in itertools.count(self.first):
            if self._off.wait(1 / self.fps / self.speed):
                return
            if self.is_silent:
                continue
            lap, place = divmod(index, len(self.pictures))
            number, data = self.pictures[place]
            ticks = 123_456 + (lap * len(self.pictures) + number) * 90_000 // self.fps
            payloads = [piece for unit in nal_units(data) if unit[0] & 31 not in (7, 8) for piece in _fragments(unit)]
            for count, payload in enumerate(payloads, 1):
                marker = 0x80 * (count == len(payloads))
                packet = struct.pack("!BBHII", 0x80, marker | 96, next(sequence) % 2**16, ticks, 1) + payload
                connection.sendall(struct.pack("!cBH", b"$", 0, len(packet)) + packet)


def _fragments(unit):
    if len(unit) <= _MTU:
        return [unit]
    starts = range(1, len(unit), _MTU)
    return [
        bytes([unit[0] & 0xE0 | 28, 0x80 * (at == 1) | 0x40 * (at == starts[-1]) | unit[0] & 31]) + unit[at : at + _MTU]
        for at in starts
    ]
