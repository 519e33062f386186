"""Garage, the local S3: one node with one bucket."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from fleet.stack.plan import HOST, Plan
from fleet.stack.supervisor import Service, Supervisor
from pipelines.store import Store
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically

BUCKET = "fleetloop"
REGION = "us-east-1"


@dataclass(frozen=True)
class Garage:
    program: Path
    folder: Path
    plan: Plan

    @property
    def store(self) -> Store:
        endpoint_url = f"http://{HOST}:{self.plan.ports.s3}"
        return Store(BUCKET, endpoint_url, REGION, self.plan.s3_access_key, self.plan.s3_secret_key)

    def start(self, supervisor: Supervisor) -> None:
        rpc_address = f"{HOST}:{self.plan.ports.garage_rpc}"
        configuration = {
            "metadata_dir": str(self.folder / "metadata"),
            "data_dir": str(self.folder / "data"),
            # Cars delete what the platform has confirmed, so it must outlast a power cut. LMDB, the default, may not.
            "db_engine": "sqlite",
            "metadata_fsync": True,
            "data_fsync": True,
            "compression_level": "none",  # Runs are compressed already.
            "replication_factor": 1,
            "rpc_bind_addr": rpc_address,
            "rpc_public_addr": rpc_address,
            "rpc_secret": self.plan.garage_rpc_secret,
            "s3_api": {"s3_region": REGION, "api_bind_addr": f"{HOST}:{self.plan.ports.s3}"},
        }
        write_atomically(self.folder / "garage.toml", tomli_w.dumps(configuration).encode(), mode=0o600)
        # At its usual level Garage logs every request, with the signature of each presigned URL.
        supervisor.start(Service("garage", [*self._command, "server"], {"RUST_LOG": "warn"}, stops_last=True))

    def prepare(self, supervisor: Supervisor) -> None:
        """Wait for the server, then give it whichever of layout, key and bucket it still lacks."""
        supervisor.wait_until("garage", lambda: self._run("status").returncode == 0)
        status = self._call("GetClusterStatus")
        if status["layoutVersion"] == 0:
            # Capacity only weighs nodes against each other; it is no quota.
            capacity = shutil.disk_usage(self.folder).total
            role = {"id": status["nodes"][0]["id"], "zone": "local", "capacity": capacity, "tags": []}
            self._call("UpdateClusterLayout", roles=[role])
            self._call("ApplyClusterLayout", version=1)
        key = self.plan.s3_access_key
        if all(known["id"] != key for known in self._call("ListKeys")):
            self._call("ImportKey", accessKeyId=key, secretAccessKey=self.plan.s3_secret_key, name=BUCKET)
        buckets = [bucket for bucket in self._call("ListBuckets") if BUCKET in bucket["globalAliases"]]
        bucket = buckets[0] if buckets else self._call("CreateBucket", globalAlias=BUCKET)
        permissions = {"read": True, "write": True, "owner": True}
        self._call("AllowBucketKey", bucketId=bucket["id"], accessKeyId=key, permissions=permissions)

    @property
    def _command(self) -> list[str]:
        return [str(self.program), "--config", str(self.folder / "garage.toml")]

    def _run(self, *words: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run([*self._command, *words], input=stdin, capture_output=True, text=True)

    def _call(self, endpoint: str, **request: object) -> Any:
        # The request may hold a secret, so it goes through standard input.
        result = self._run("json-api", endpoint, "-", stdin=json.dumps(request or None))
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2]
            raise FleetloopError(f"{self.program} refused {endpoint} ({cause}). Fleetloop needs Garage 2.")
        return json.loads(result.stdout)
