"""Checking the parameters of a dataset or a job."""

from collections.abc import Sequence

from fleet.accounts.models import User
from fleet.training.models import Dataset
from pipelines.datasets.version import IN_SERVICE
from pipelines.params import Params
from pipelines.recipes import recipe_names
from vehiclelogger.errors import FleetloopError

MAX_OVERRIDES = 200
MAX_OVERRIDE_LENGTH = 1000


def checked_params(dataset: Dataset, overrides: Sequence[str], by: User | None = None) -> Params:
    """A version may start only from weights that it names by their hash, and that every host can fetch."""
    from pipelines.datasets.files import weights_of  # It loads the video libraries, which most commands do without.

    if len(overrides) > MAX_OVERRIDES or any(len(o) > MAX_OVERRIDE_LENGTH or not o.isprintable() for o in overrides):
        raise FleetloopError(
            f"Give at most {MAX_OVERRIDES} parameters, each one line of at most {MAX_OVERRIDE_LENGTH} characters."
        )
    params = Params.load(overrides)
    if params.train.start_from == IN_SERVICE:
        weights_of(dataset.model_in_service.stored if dataset.model_in_service else None)
    elif params.train.start_from:
        raise FleetloopError(f"A dataset version cannot start from a file. Set train.start_from={IN_SERVICE}.")
    if by is not None:
        _refuse_workers_files(params, Params.load(dataset.overrides))
    return params


def _refuse_workers_files(params: Params, before: Params) -> None:
    """A recipe's file is code that a worker runs, so only the operator's command line may name one, or weights."""
    if params.recipe not in (before.recipe, *recipe_names()):
        raise FleetloopError(
            f"There is no recipe {params.recipe!r}. Choose from {', '.join(recipe_names())}, "
            "or name a file with `fleetloop dataset set`."
        )
    if params.train.weights not in (None, before.train.weights, Params.load([f"recipe={params.recipe}"]).train.weights):
        raise FleetloopError("Other weights can be named only on the command line. Use `fleetloop dataset set`.")


def by_key(overrides: Sequence[str]) -> dict[str, str]:
    """Each key's last override."""
    return {override.partition("=")[0].strip(): override for override in overrides}
