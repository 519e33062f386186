from functools import partial

import pytest

from tests.support.captures import cut_clips
from tests.support.scripted_car import ScriptedCar


@pytest.fixture
def car(transactional_db, services):
    return ScriptedCar("van")


@pytest.fixture
def cut(tmp_path):
    return partial(cut_clips, tmp_path)
