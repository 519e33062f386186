"""Sends the parts of a file to their presigned addresses."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from vehiclelogger.sync.client import TIMEOUT, UnavailableError, reaching
from vehiclelogger.sync.protocol import Part

_PARTS_IN_FLIGHT = 4
_BLOCK_BYTES = 2**20


class Transfer:
    def __init__(self) -> None:
        # Not the platform's client: the store must never see the car's token.
        self._http = httpx.Client(timeout=TIMEOUT)

    def send(self, path: Path, parts: Sequence[Part]) -> None:
        with path.open("rb") as file, ThreadPoolExecutor(_PARTS_IN_FLIGHT) as pool:
            # The first failure cancels the parts that have not begun.
            list(pool.map(lambda part: self._put(file.fileno(), part), parts))

    def close(self) -> None:
        self._http.close()

    def _put(self, descriptor: int, part: Part) -> None:
        with reaching("The platform's store"):
            headers = {"Content-Length": str(part.size)}
            response = self._http.put(part.url, content=_blocks(descriptor, part), headers=headers)
        if not response.is_success or b"<Error>" in response.content:
            raise UnavailableError(
                f"The platform's store refused a part (HTTP {response.status_code}). It will be retried."
            )


def _blocks(descriptor: int, part: Part) -> Iterator[bytes]:
    end = part.offset + part.size
    for offset in range(part.offset, end, _BLOCK_BYTES):
        yield os.pread(descriptor, min(_BLOCK_BYTES, end - offset), offset)
