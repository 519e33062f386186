"""Fetches a bundle, in as many goes as the link needs."""

import shutil
import time
from pathlib import Path

import httpx

from vehiclelogger.driving.store import StoredModel
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of, sync
from vehiclelogger.sync.client import PlatformClient, UnavailableError, reaching, refusal
from vehiclelogger.sync.protocol import bundle_target

MAX_BUNDLE_BYTES = 2**30


def bytes_held(model: StoredModel) -> int:
    return next((path.stat().st_size for path in (model.path, _partial(model)) if path.exists()), 0)


def download(client: PlatformClient, model: StoredModel, size: int, *, until_s: float) -> bool:
    """Say whether it is whole, or the time ran out first. It gets its name only when its signed hash is proved."""
    if size > MAX_BUNDLE_BYTES:
        raise FleetloopError(f"It is larger than {MAX_BUNDLE_BYTES >> 20} MiB. Export a smaller one.")
    partial = _partial(model)
    partial.touch()
    if (missing := size - partial.stat().st_size) > 0:
        if shutil.disk_usage(partial).free < 2 * missing:
            raise UnavailableError(f"The car's disk has no room for model {model.version}. Free some.")
        if not _extend(client, model, size, until_s):
            return False
    sync(partial)
    if sha256_of(partial) != model.sha256:
        partial.unlink()
        raise FleetloopError("Its hash is not the one that was signed. Check the platform's store.")
    partial.replace(model.path)
    sync(model.path.parent)
    return True


def _extend(client: PlatformClient, model: StoredModel, size: int, until_s: float) -> bool:
    partial = _partial(model)
    headers = {"Range": f"bytes={partial.stat().st_size}-", "Accept-Encoding": "identity"}
    url = f"trust/targets/{bundle_target(model.sha256)}"
    with reaching("The platform"), client.http.stream("GET", url, headers=headers) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return True  # The store's copy is shorter than what was signed, as the hash will show.
        if not response.is_success:
            raise UnavailableError(f"Model {model.version} could not be fetched: {refusal(response)}")
        # A proxy may ignore the range, and start again.
        with partial.open("ab" if response.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as file:
            for block in response.iter_bytes():
                if file.tell() + len(block) > size:
                    partial.unlink()
                    raise FleetloopError(f"The download ran past its signed size of {size} bytes.")
                file.write(block)
                if time.monotonic() > until_s and response.status_code == httpx.codes.PARTIAL_CONTENT:
                    return file.tell() == size
    return True


def _partial(model: StoredModel) -> Path:
    return model.path.with_suffix(".partial")
