"""Valkey, the local task queue."""

from dataclasses import dataclass
from pathlib import Path

from fleet.stack.plan import HOST, Plan
from fleet.stack.supervisor import Service, Supervisor
from vehiclelogger.files import write_atomically


@dataclass(frozen=True)
class Valkey:
    program: Path
    folder: Path
    plan: Plan

    @property
    def url(self) -> str:
        return f"redis://:{self.plan.valkey_password}@{HOST}:{self.plan.ports.valkey}/0"

    def start(self, supervisor: Supervisor) -> None:
        path = self.folder / "valkey.conf"
        # Nothing is saved: the scheduler re-queues unfinished work from the database.
        lines = [
            f"bind {HOST}",
            f"port {self.plan.ports.valkey}",
            f"requirepass {self.plan.valkey_password}",
            'save ""',
        ]
        write_atomically(path, "\n".join(lines).encode(), mode=0o600)
        supervisor.start(Service("valkey", [str(self.program), str(path)], stops_last=True))
