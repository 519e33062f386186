"""A depth model that takes no training: its networks start as a flat road with a wall 30 m ahead."""

from pipelines.export import export
from pipelines.params import Params
from pipelines.recipes import load_recipe
from pipelines.training.network import Network
from tests.support.datasets import prepared_from

WALL_M = 30
SMALL = ("recipe=depth", "prepare.width=64", "prepare.height=32")


def prepared_for_depth(*runs, size=SMALL):
    overrides = [*load_recipe("depth").defaults, *size]
    return prepared_from(*runs, recipe=load_recipe("depth"), overrides=overrides)


def untrained(run):
    prepared, params = prepared_for_depth(run), Params.load(SMALL).train
    return export(prepared, params, Network(prepared.recipe, params, prepared.spec).state_dict(), {})
