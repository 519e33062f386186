import numpy as np
import pytest

from pipelines.gate.intervals import rms


def test_the_interval_holds_the_truth_about_as_often_as_it_claims_though_neighbouring_frames_err_together():
    random, stretches = np.random.default_rng(0), np.arange(40).repeat(20)
    intervals = [rms(random.normal(size=40)[stretches], stretches).interval for _ in range(200)]
    assert 0.88 < np.mean([low < 1 < high for low, high in intervals]) < 0.99


def test_two_models_are_compared_on_the_same_stretches():
    errors = np.random.default_rng(0).lognormal(size=12)
    assert rms(1.2 * errors, range(12), over=errors).interval == pytest.approx((1.2, 1.2))


def test_a_few_stretches_give_no_interval_and_prove_nothing():
    estimate = rms([3, 3, 3], range(3))
    assert (estimate.value, estimate.interval, estimate.above(1), estimate.below(9)) == (3, None, False, False)
