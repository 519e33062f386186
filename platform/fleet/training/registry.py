"""Keeping MLflow in step with the database. MLflow takes a second to import, so only its users pay for that."""

import logging
from typing import TYPE_CHECKING

from django.conf import settings

from fleet.training.models import Dataset, Job

if TYPE_CHECKING:
    from pipelines.tracking import Tracker

logger = logging.getLogger(__name__)


def tracker(dataset: Dataset) -> "Tracker":
    from pipelines.tracking import Tracker

    return Tracker(settings.MLFLOW_TRACKING_URI, dataset.name)


def close_abandoned_run(job: Job) -> None:
    job.refresh_from_db()
    try:
        if job.mlflow_run and job.state == Job.State.FAILED:
            tracker(job.dataset).fail(job.mlflow_run, job.failure)
        elif job.mlflow_run and job.state == Job.State.CANCELLED:
            tracker(job.dataset).kill(job.mlflow_run)
    except Exception as error:
        logger.warning("MLflow could not be told that %s is %s: %s", job, job.state, error)
