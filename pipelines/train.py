"""Trains a recipe's network on prepared samples."""

from pipelines.datasets.cache import cache_path
from pipelines.params import TrainParams
from pipelines.prepare import Prepared
from pipelines.progress import Report
from pipelines.recipes import load_recipe
from pipelines.training.loop import Trained, fit
from vehiclelogger import __version__


def train(prepared: Prepared, params: TrainParams, report: Report) -> Trained:
    """The checkpoint is named by all that decides the result, so a retry finds it from any checkout."""
    inputs = (prepared.train.digest(), prepared.validation.digest(), prepared.spec.model_dump_json())
    checkpoint = cache_path("checkpoints", __version__, params.model_dump_json(), *inputs)
    return fit(load_recipe(prepared.spec.recipe), params, prepared.train, prepared.validation, checkpoint, report)
