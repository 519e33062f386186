"""Trains a recipe's network on prepared samples."""

import inspect
from pathlib import Path

from pipelines.datasets.cache import cache_path
from pipelines.params import TrainParams
from pipelines.prepare import Prepared
from pipelines.progress import Report
from pipelines.training.loop import Trained, fit
from vehiclelogger import __version__
from vehiclelogger.files import sha256_of


def train(prepared: Prepared, params: TrainParams, report: Report) -> Trained:
    """The checkpoint is named by all that decides the result, so a retry finds it from any checkout."""
    inputs = (prepared.train.digest(), prepared.validation.digest(), prepared.spec.model_dump_json())
    sources = (params.start_from, inspect.getfile(prepared.recipe.network))
    files = [sha256_of(path) for name in sources if name and (path := Path(name).expanduser()).is_file()]
    checkpoint = cache_path("checkpoints", __version__, params.model_dump_json(), *inputs, files)
    return fit(prepared, params, checkpoint, report)
