"""Dataset versions over small runs, and parameters that train on them in a moment."""

from pipelines.datasets.files import FromFolders
from pipelines.datasets.version import DatasetRun, DatasetVersion, Stretch
from pipelines.params import Params
from pipelines.prepare import prepare
from pipelines.recipes import load_recipe
from vehiclelogger.units import NS_PER_S

TINY = (
    "prepare.width=48",
    "prepare.height=16",
    "prepare.min_change=0",
    "train.weights=null",
    "train.stages=1",
    "train.batch_size=16",
    "train.epochs=6",
    "train.learning_rate=0.01",
    "train.occlusion=0",
    "train.turn_gain=1",
    "train.slide_gain=0.5",
)


def dataset_of(*runs, **spans_s):
    """Each run has the same stretches, given as `train=(0, 10)`."""
    stretches = [
        Stretch(start_ns=round(start * NS_PER_S), end_ns=round(end * NS_PER_S), split=split)
        for split, (start, end) in spans_s.items()
    ]
    return DatasetVersion(name="tiny", runs=[DatasetRun(header=run.header, stretches=stretches) for run in runs])


def quiet(*_):
    """Takes reports of progress."""


def prepared_from(*runs, recipe=None, overrides=(), fetch=None, **spans_s):
    dataset, params = dataset_of(*runs, **spans_s or {"train": (0, 1000)}), Params.load([*TINY, *overrides])
    return prepare(dataset, recipe or load_recipe("steering"), params.prepare, fetch or FromFolders(runs), quiet)
