import pytest

from pipelines.gate import measure
from pipelines.geometry import STATED_GAIN
from tests.support.bundles import make_bundle
from tests.support.runs import make_run
from vehiclelogger.errors import FleetloopError


def test_a_bundle_is_measured_on_every_frame_of_a_run(tmp_path):
    measured = measure(
        make_bundle(tmp_path / "b", gain=0.5), make_run(tmp_path / "run", seconds=12), shifts_px=(12, 24)
    )
    assert measured.frames == 120
    assert measured.rmse.value == pytest.approx(measured.straight_rmse.value / 2, rel=0.05)
    assert measured.rmse.interval[0] < measured.rmse.value < measured.rmse.interval[1]
    assert {shift_px: share.value for shift_px, share in measured.correction.items()} == pytest.approx(
        {12: 0.5 / STATED_GAIN, 24: 0.5 / STATED_GAIN}, rel=0.05
    )


@pytest.mark.parametrize(("bundle", "cause"), [({"unit": "normalised"}, "unit"), ({"size": (96, 32)}, "another shape")])
def test_a_run_that_does_not_suit_the_bundle_is_refused(tmp_path, bundle, cause):
    with pytest.raises(FleetloopError, match=cause):
        measure(make_bundle(tmp_path / "b", **bundle), make_run(tmp_path / "run"))
