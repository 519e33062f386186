"""MLflow's aliases follow the rollouts. A rollout never waits for MLflow, and is never lost to it."""

import logging
from collections import defaultdict

from fleet.rollouts.models import Aliases, Rollout
from fleet.training.models import Dataset
from fleet.training.registry import tracker

logger = logging.getLogger(__name__)


def follow_rollouts() -> None:
    wanted: dict[int, dict[str, str]] = defaultdict(dict)
    active = Rollout.objects.filter(state=Rollout.State.ACTIVE, replaced=False).order_by("pk")
    for dataset_id, stage, version in active.values_list("model__dataset", "stage", "model__mlflow_version"):
        wanted[dataset_id]["approved"] = version
        if stage != Rollout.Stage.ALL:
            wanted[dataset_id][stage] = version
    heard = dict(Aliases.objects.values_list("dataset", "told"))
    for dataset in Dataset.objects.select_related("model_in_service"):
        if dataset.model_in_service:
            wanted[dataset.pk]["in-service"] = dataset.model_in_service.mlflow_version
        aliases = {alias: version for alias, version in wanted[dataset.pk].items() if version}
        if aliases != (told := heard.get(dataset.pk, {})):
            _tell(dataset, aliases, told)


def _tell(dataset: Dataset, aliases: dict[str, str], told: dict[str, str]) -> None:
    try:
        registry = tracker(dataset)
        for alias in sorted(aliases.keys() | told.keys()):
            registry.set_alias(alias, aliases.get(alias))
    except Exception as error:  # MLflow's client raises errors of many libraries.
        logger.warning("MLflow has not yet been told which models of %s are in the cars: %s", dataset, error)
        # Some may have been set, and must be removed if they are no longer wanted next time.
        aliases = dict.fromkeys(aliases.keys() | told.keys(), "")
    Aliases.objects.update_or_create(dataset=dataset, defaults={"told": aliases})
