import pytest

from pipelines.params import DEMO_OVERRIDES, Params
from vehiclelogger.errors import FleetloopError


def test_overrides_are_typed_and_the_last_wins():
    train = Params.load(["train.epochs=9", " train.epochs = 3", "train.learning_rate=1e-4", "train.weights=null"]).train
    assert (train.epochs, train.learning_rate, train.weights) == (3, 0.0001, None)


def test_parameters_survive_being_written_to_a_checkout(tmp_path):
    params = Params.load([*DEMO_OVERRIDES, "train.learning_rate=1e-5", "train.mirror=False"])
    (tmp_path / "params.yaml").write_text(params.to_yaml())
    assert Params.load(path=tmp_path / "params.yaml") == params


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("train.epochs", "KEY=VALUE"),
        ("epochs=3", "no parameter 'epochs'.*train.epochs"),
        ("train.epochs=many", "train.epochs"),
        ("train.learning_rate=nan", "train.learning_rate"),
        ("prepare.bottom=0.1", "top must be less than bottom"),
    ],
)
def test_a_wrong_override_is_named(override, cause):
    with pytest.raises(FleetloopError, match=cause):
        Params.load([override])
