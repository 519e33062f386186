"""The S3 bucket that the platform and its training hosts share."""

import os
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TYPE_CHECKING
from uuid import UUID

from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


@dataclass(frozen=True)
class Store:
    bucket: str
    endpoint_url: str | None = None
    """None means Amazon's."""
    region: str = "us-east-1"
    access_key: str | None = None
    """None leaves it to boto3 to find credentials."""
    secret_key: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> "Store":
        if not os.environ.get("S3_BUCKET"):
            raise FleetloopError("No object store is set. Start `fleetloop serve`, or set S3_BUCKET.")
        return cls(**{name: os.environ[variable] for name, variable in _VARIABLES.items() if os.environ.get(variable)})

    def environment(self) -> dict[str, str]:
        """What a child process needs for `from_environment`; DVC and MLflow find the credentials there too."""
        return {variable: value for name, variable in _VARIABLES.items() if (value := getattr(self, name))}

    def client(self) -> "S3Client":
        import boto3  # It takes a while to load, and a stage whose files are cached does without it.
        from botocore.config import Config

        config = Config(
            signature_version="s3v4",
            s3={"addressing_style": "path" if self.endpoint_url else "auto"},
            # boto3's default checksums break stores other than Amazon's.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            retries={"mode": "standard"},
            connect_timeout=10,
        )
        session = boto3.Session(self.access_key, self.secret_key, region_name=self.region)
        return session.client("s3", endpoint_url=self.endpoint_url, config=config)


_VARIABLES = {
    "bucket": "S3_BUCKET",
    "endpoint_url": "S3_ENDPOINT_URL",
    "region": "AWS_DEFAULT_REGION",
    "access_key": "AWS_ACCESS_KEY_ID",
    "secret_key": "AWS_SECRET_ACCESS_KEY",
}


class StoreOutageError(FleetloopError):
    """The store did not answer. That may pass by itself."""


def is_outage(error: BaseException | None) -> bool:
    """Whether the store was unreachable or overloaded, as opposed to refusing a request."""
    from boto3.exceptions import RetriesExceededError, S3UploadFailedError
    from botocore import exceptions as boto

    match error:
        case boto.ClientError():
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
        case S3UploadFailedError():
            return is_outage(error.__context__)
    return isinstance(error, StoreOutageError | RetriesExceededError | boto.ConnectionError | boto.HTTPClientError)


def model_file_key(sha256: str, suffix: str) -> str:
    """Where a model's bundle or weights lie."""
    return f"models/{sha256}{suffix}"


def run_file_key(run_id: UUID, sha256: str) -> str:
    """Where a verified file of a run lies. No car can write there."""
    return f"runs/{run_id}/{sha256}"
