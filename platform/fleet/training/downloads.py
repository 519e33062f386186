"""Files of the store that people download."""

from botocore.exceptions import BotoCoreError, ClientError
from django.http import FileResponse

from fleet.faults import explain
from fleet.storage import s3, store
from fleet.training.models import TrainedModel, Version
from pipelines.repository import history_key
from vehiclelogger.errors import FleetloopError


def bundle(model: TrainedModel) -> FileResponse:
    return _download(model.bundle_key, f"model-{model.pk}.bundle")


def history(version: Version) -> FileResponse:
    return _download(history_key(version.commit), f"dataset-{version}.gitbundle")


def _download(key: str, name: str) -> FileResponse:
    try:
        stored = s3().get_object(Bucket=store().bucket, Key=key)
    except (BotoCoreError, ClientError) as error:
        raise FleetloopError(explain(error)) from error
    return FileResponse(
        stored["Body"], as_attachment=True, filename=name, headers={"Content-Length": stored["ContentLength"]}
    )
