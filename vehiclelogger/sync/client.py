"""The car's calls to the platform. `protocol` describes them."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self, TypeVar
from uuid import UUID

import httpx
from pydantic import BaseModel, ValidationError

from vehiclelogger import __version__
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.sync.addresses import is_loopback
from vehiclelogger.sync.protocol import (
    API_PREFIX,
    Enrolment,
    EnrolRequest,
    FileRef,
    Instructions,
    Probe,
    Report,
    RunState,
    UploadPlan,
)
from vehiclelogger.sync.tls import trust
from vehiclelogger.sync.trusted_time import TrustedTime

TIMEOUT = httpx.Timeout(30, connect=10)

_Answer = TypeVar("_Answer", bound=BaseModel)


class UnavailableError(FleetloopError):
    """Nothing will get through for now."""


class RefusedError(FleetloopError):
    """The platform will not take this request, though it may take others."""


class PlatformClient:
    def __init__(self, url: str, clock: TrustedTime, token: str = "", ca: str | None = None) -> None:
        """With `ca`, the certificates of that authority are trusted, and no others."""
        address = httpx.URL(url)
        if (is_plain := address.scheme != "https") and not is_loopback(address.host):
            raise FleetloopError(
                f"Over plain HTTP, anyone on the way to {address.host} could pose as the platform. Use https://."
            )
        self.url, self._ca, self._clock = url, ca, clock
        headers = {"User-Agent": f"vehiclelogger/{__version__}"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        self.http = httpx.Client(
            base_url=f"{url}/{API_PREFIX}",
            headers=headers,
            timeout=TIMEOUT,
            verify=trust(clock, ca, public=ca is None),
            # HTTP_PROXY would carry the token off this machine, unencrypted.
            trust_env=not is_plain,
        )

    @property
    def store_trust(self) -> ssl.SSLContext:
        """The store may be a public one even where the platform's authority is private."""
        return trust(self._clock, self._ca, public=True)

    def enrol(self, code: str) -> Enrolment:
        return self._call("POST", "enrol", EnrolRequest(code=code, logger_version=__version__), Enrolment)

    def report(self, report: Report) -> Instructions:
        return self._call("POST", "report", report, Instructions)

    def declare(self, header: RunHeader) -> RunState:
        return self._call("PUT", f"runs/{header.manifest.id}", header, RunState)

    def plan_upload(self, run_id: UUID, path: str) -> UploadPlan:
        return self._call("POST", f"runs/{run_id}/uploads", FileRef(path=path), UploadPlan)

    def finish_upload(self, run_id: UUID, path: str) -> RunState:
        return self._call("POST", f"runs/{run_id}/uploads/finish", FileRef(path=path), RunState)

    def plan_probe(self, size: int) -> UploadPlan:
        return self._call("POST", "probe", Probe(size=size), UploadPlan)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def _call(self, method: str, path: str, body: BaseModel, answer: type[_Answer]) -> _Answer:
        with reaching(f"The platform at {self.url}"):
            headers = {"Content-Type": "application/json"}
            response = self.http.request(method, path, content=body.model_dump_json(), headers=headers)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise UnavailableError("The platform no longer knows this car. Enrol it again with a new code.")
        with suppress(ValidationError):
            if response.is_success:
                return answer.model_validate_json(response.content)
            if response.is_client_error and response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                raise RefusedError(_Refusal.model_validate_json(response.content).detail)
        # A proxy whose platform is down, or a hotel's log-in page.
        raise UnavailableError(
            f"{self.url} did not answer as a Fleetloop platform does (HTTP {response.status_code}). "
            "Check the address, or try later."
        )


class _Refusal(BaseModel):
    detail: str


def refusal(response: httpx.Response) -> str:
    """Why a streamed request failed."""
    with suppress(ValidationError):
        return _Refusal.model_validate_json(next(response.iter_bytes(4096), b"")).detail
    return f"HTTP {response.status_code}"


@contextmanager
def reaching(peer: str) -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise UnavailableError(f"{peer} cannot be reached ({cause}). Check the network and the address.") from error
