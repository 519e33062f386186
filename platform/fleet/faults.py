"""Which exceptions are the operator's to mend, and how to say so."""

from urllib.parse import urlsplit

from botocore import exceptions as boto
from django.db import OperationalError as DatabaseUnavailable
from kombu.exceptions import OperationalError as BrokerUnavailable
from redis.exceptions import RedisError

from vehiclelogger.errors import FleetloopError


def explain(error: Exception) -> str | None:
    """One line with the cause and the cure, or None for a fault in Fleetloop itself."""
    cause = " ".join(str(error).split()).rstrip(".")
    match error:
        case FleetloopError():
            return str(error)
        case DatabaseUnavailable():
            return f"The database cannot be used ({cause}). Start `fleetloop serve`, or check DATABASE_URL."
        case BrokerUnavailable() | RedisError():
            return f"The task queue cannot be reached ({cause}). Start `fleetloop serve`, or check REDIS_URL."
        case boto.EndpointConnectionError() | boto.ConnectTimeoutError():
            host = urlsplit(str(error.kwargs["endpoint_url"])).netloc
            return f"The object store at {host} cannot be reached. Start `fleetloop serve`, or check S3_ENDPOINT_URL."
        case boto.ClientError() | boto.BotoCoreError():
            return f"The object store cannot be used ({cause}). Check S3_BUCKET, S3_ENDPOINT_URL and the AWS_ keys."
        case OSError(filename=str()):
            return f"{error.filename} cannot be used ({error.strerror}). Check the path, its permissions and the disk."
    return None
