import json
import subprocess
import sys

from tests.support.recordings import DBC


def vehiclelogger(*arguments):
    command = [sys.executable, "-c", "from vehiclelogger.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_log_is_imported_inspected_and_exported(tmp_path):
    (log := tmp_path / "bus.log").write_text("(5.0) can0 025#0300\n[bold]noise\n(5.5) can0 025#FFFF\n")
    (dbc := tmp_path / "car.dbc").write_text(DBC)
    imported = vehiclelogger("import", log, "--dbc", dbc, "--out", run := tmp_path / "run")
    assert (imported.returncode, imported.stdout) == (0, "")
    assert "bus.log: skipped 1 (malformed): line 2" in imported.stderr
    assert json.loads(vehiclelogger("inspect", run, "--json").stdout)["streams"] == {
        "can": {"count": 2, "first_ns": 0, "last_ns": 500_000_000, "rate_hz": 2}
    }
    assert vehiclelogger("inspect", run).stdout.splitlines()[-1].split() == ["can", "2", "0.000", "0.500", "2.0"]
    assert vehiclelogger("signals", dbc).stdout == "WHEEL.ANGLE\n"
    assert vehiclelogger("export", run, "WHEEL.ANGLE").stdout == "time_ns,value\n0,1.5\n500000000,-0.5\n"


def test_a_mistyped_option_gets_one_line(tmp_path):
    result = vehiclelogger("import", tmp_path, "--out", tmp_path / "run", "--unit", "deg")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "--unit NAME=VALUE" in result.stderr
