"""Sends the parts of a file to their presigned addresses."""

import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import httpx

from vehiclelogger.sync.client import TIMEOUT, UnavailableError, reaching
from vehiclelogger.sync.protocol import Part

_MOST_IN_FLIGHT = 4
_QUICK_S = 1.0
_BLOCK_BYTES = 2**20
_CAPPED_BLOCK_S = 0.05

Read = Callable[[int, int], bytes]
"""Takes a size and an offset, as `os.pread` does. It may raise to end the transfer."""


class Transfer:
    """Parts go side by side only while they are quick: on a poor link, one part alone is the likeliest to arrive."""

    def __init__(
        self, trust: ssl.SSLContext, max_mbit_s: float | None = None, on_part: Callable[[], None] = lambda: None
    ) -> None:
        self._on_part = on_part
        # Not the platform's client: the store must never see the car's token.
        self._http = httpx.Client(timeout=TIMEOUT, verify=trust)
        self._bytes_per_s = max_mbit_s and max_mbit_s * 1e6 / 8
        self._pace_lock, self._next_send_s = threading.Lock(), 0.0
        self._window = 1

    def send(self, parts: Sequence[Part], read: Read) -> None:
        waiting = deque(parts)
        in_flight: set[Future[float]] = set()
        with ThreadPoolExecutor(_MOST_IN_FLIGHT) as pool:
            while waiting or in_flight:
                while waiting and len(in_flight) < self._window:
                    in_flight.add(pool.submit(self._put, waiting.popleft(), read))
                done, in_flight = wait(in_flight, return_when=FIRST_COMPLETED)
                for future in done:
                    self._window = min(self._window + 1, _MOST_IN_FLIGHT) if future.result() < _QUICK_S else 1

    def close(self) -> None:
        self._http.close()

    def _put(self, part: Part, read: Read) -> float:
        """Return the seconds that it took."""
        started_s = time.monotonic()
        with reaching("The platform's store"):
            headers = {"Content-Length": str(part.size)}
            response = self._http.put(part.url, content=self._blocks(part, read), headers=headers)
        if not response.is_success or b"<Error>" in response.content:
            cure = "Check the platform's S3 settings if it lasts."
            raise UnavailableError(f"The platform's store refused a part (HTTP {response.status_code}). {cure}")
        self._on_part()
        return time.monotonic() - started_s

    def _blocks(self, part: Part, read: Read) -> Iterator[bytes]:
        step = (
            min(_BLOCK_BYTES, max(1024, round(self._bytes_per_s * _CAPPED_BLOCK_S)))
            if self._bytes_per_s
            else _BLOCK_BYTES
        )
        end = part.offset + part.size
        for offset in range(part.offset, end, step):
            block = read(min(step, end - offset), offset)
            self._pace(len(block))
            yield block

    def _pace(self, size: int) -> None:
        if self._bytes_per_s:
            with self._pace_lock:
                time.sleep(max(0.0, self._next_send_s - time.monotonic()))
                self._next_send_s = (
                    max(self._next_send_s, time.monotonic() - _CAPPED_BLOCK_S) + size / self._bytes_per_s
                )
