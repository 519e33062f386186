"""Keeping MLflow in step with the database. MLflow takes a second to import, so only its users pay for that."""

import logging
from typing import TYPE_CHECKING

from django.conf import settings
from django.db.models import F

from fleet.training.models import Dataset, Job

if TYPE_CHECKING:
    from pipelines.tracking import Tracker

logger = logging.getLogger(__name__)


def tracker(dataset: Dataset) -> "Tracker":
    from pipelines.tracking import Tracker

    return Tracker(settings.MLFLOW_TRACKING_URI, dataset.name)


def follow_approvals() -> None:
    """Move each alias to the model in service. An approval never waits for MLflow, and is never lost to it."""
    registered = Dataset.objects.filter(model_in_service__mlflow_version__gt="")
    for dataset in registered.exclude(aliased_model=F("model_in_service")).select_related("model_in_service"):
        if model := dataset.model_in_service:
            try:
                tracker(dataset).mark_approved(model.mlflow_version)
            except Exception as error:
                logger.warning("MLflow has not yet been told that %s is approved: %s", model, error)
            else:
                Dataset.objects.filter(pk=dataset.pk).update(aliased_model=model)


def close_abandoned_run(job: Job) -> None:
    job.refresh_from_db()
    try:
        if job.mlflow_run and job.state == Job.State.FAILED:
            tracker(job.dataset).fail(job.mlflow_run, job.failure)
        elif job.mlflow_run and job.state == Job.State.CANCELLED:
            tracker(job.dataset).kill(job.mlflow_run)
    except Exception as error:
        logger.warning("MLflow could not be told that %s is %s: %s", job, job.state, error)
