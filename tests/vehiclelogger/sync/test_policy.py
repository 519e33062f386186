import os

import pytest

from vehiclelogger.home import CarHome
from vehiclelogger.sync import policy


@pytest.mark.parametrize(("answer", "metered"), [(0, False), (1, True), (2, False), (3, True), (4, False)])
def test_network_manager_says_whether_the_link_is_metered(tmp_path, monkeypatch, answer, metered):
    (tmp_path / "busctl").write_text(f"#!/bin/sh\necho u {answer}")
    (tmp_path / "busctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(policy, "_NETWORK_MANAGER", tmp_path)
    assert policy.LinkPolicy(CarHome(tmp_path)).carries_video() != metered
