"""A car as its platform sees it: the protocol's requests, one at a time."""

import hashlib

import httpx
from django.test import Client

from fleet.vehicles.services import add_vehicle, enrol
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest, SealedFile
from vehiclelogger.runs.timing import Timing
from vehiclelogger.sync.protocol import API_PREFIX


class ScriptedCar:
    def __init__(self, name):
        _, code = add_vehicle(name=name)
        self.vehicle, token = enrol(code=code, logger_version="1.0")
        self._client = Client(headers={"Authorization": f"Bearer {token}"})

    def post(self, route, **body):
        return self._client.post(f"/{API_PREFIX}{route}", body, content_type="application/json")

    def report(self, **fields):
        return self.post("report", **{"logger_version": "1.0", "parked": True} | fields)

    def declare(self, header, run_id=None):
        url = f"/{API_PREFIX}runs/{run_id or header.manifest.id}"
        return self._client.put(url, header.model_dump_json(), content_type="application/json")

    def plan(self, header, path):
        return self.post(f"runs/{header.manifest.id}/uploads", path=path)

    def finish(self, header, path):
        return self.post(f"runs/{header.manifest.id}/uploads/finish", path=path)

    def send_parts(self, header, path, content):
        for part in self.plan(header, path).json()["parts"]:
            put_part(part, content).raise_for_status()

    def send(self, header, path, content):
        """Upload a file, and give its state."""
        self.send_parts(header, path, content)
        return self.finish(header, path).json()["files"][path]

    def upload(self, run):
        self.declare(run.header)
        return [self.send(run.header, file.path, run.locate(file).read_bytes()) for file in run.files()]


def put_part(part, content):
    # The store speaks plain HTTP here, and loading certificates for each request would take most of the time.
    return httpx.put(part["url"], content=content[part["offset"] : part["offset"] + part["size"]], verify=False)


def header_of(contents, **manifest):
    """A header for files of any bytes, by path."""
    files = [
        SealedFile(path=path, sha256=hashlib.sha256(content).hexdigest(), size=len(content), end_ns=10**9)
        for path, content in contents.items()
    ]
    return RunHeader(manifest=Manifest(**{"state": "closed"} | manifest, files=files), timing=Timing(origin_ns=0))


def revised(header, **manifest):
    return header.model_copy(update={"manifest": header.manifest.model_copy(update=manifest)})
