from tests.support.crashes import cut_power
from tests.support.machine import require


def test_a_run_opens_whole_after_a_true_power_cut(tmp_path):
    """How much it lacks depends on the machine's load, so `tests.soaks.crashes` holds that to a second."""
    require("mkfs.ext4", root=True)
    assert cut_power(tmp_path, after_s=4) < 3
