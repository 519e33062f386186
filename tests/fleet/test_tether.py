import subprocess

from fleet import tether


def tethered(patience_s, script):
    command = tether.tethered(["sh", "-c", script], patience_s=patience_s)
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def test_a_silent_worker_loses_the_command_and_its_descendants():
    with tethered(0.2, "sleep 30 && echo survived & wait") as process:
        assert (process.wait(), process.stdout.read()) == (137, b"")


def test_a_command_that_ends_gives_its_status_and_leaves_nothing_behind():
    with tethered(60, "sleep 30 && echo survived & exit 3") as process:
        assert (process.wait(), process.stdout.read()) == (3, b"")
