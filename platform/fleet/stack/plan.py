"""The ports and secrets of one home's services, which last from one start to the next."""

import logging
import secrets
import socket
from contextlib import ExitStack

from pydantic import BaseModel, ConfigDict, Field

from fleet.home import PlatformHome
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import load_document, save_document

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"


class Ports(BaseModel):
    model_config = ConfigDict(frozen=True)

    web: int = 0
    s3: int = 0
    garage_rpc: int = 0
    valkey: int = 0
    mlflow: int = 0


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    ports: Ports = Ports()
    django_secret: str = Field(default_factory=secrets.token_hex, repr=False)
    valkey_password: str = Field(default_factory=secrets.token_hex, repr=False)
    garage_rpc_secret: str = Field(default_factory=lambda: secrets.token_hex(32), repr=False)
    # Garage imports only keys of the shape that it makes itself.
    s3_access_key: str = Field(default_factory=lambda: f"GK{secrets.token_hex(12)}")
    s3_secret_key: str = Field(default_factory=lambda: secrets.token_hex(32), repr=False)


def make_plan(home: PlatformHome, web_port: int | None = None) -> Plan:
    """The last start's plan, with a free port in place of each that has been taken since."""
    path = home.services / "plan.json"
    plan = load_document(Plan, path) if path.exists() else Plan()
    wanted = plan.ports.model_dump() | ({"web": web_port} if web_port else {})
    ports = _free_ports(wanted)
    if web_port and ports["web"] != web_port:
        raise FleetloopError(f"Port {web_port} is in use, or needs privileges. Choose another, or leave --port out.")
    if plan.ports.web not in (0, ports["web"]):
        logger.warning(
            "The port has changed from %d to %d. Enrolled cars still call the old one.", plan.ports.web, ports["web"]
        )
    plan = plan.model_copy(update={"ports": Ports(**ports)})
    save_document(plan, path, mode=0o600)
    return plan


def _free_ports(wanted: dict[str, int]) -> dict[str, int]:
    ports = {}
    # Each stays bound until all are chosen, so that no two are the same.
    with ExitStack() as held:
        for name, port in wanted.items():
            try:
                server = socket.create_server((HOST, port))
            except OSError:
                server = socket.create_server((HOST, 0))
            ports[name] = held.enter_context(server).getsockname()[1]
    return ports
