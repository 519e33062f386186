import os
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from tests.support.machine import require
from tests.support.nmea import agrees, gga, gpsd_positions, rmc, utc_ns
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import GnssSection
from vehiclelogger.runs.messages import Fix
from vehiclelogger.sources.gnss import GnssSource, in_this_era

EPOCH = rmc("120000") + gga("120000")


def source_for(device):
    return closing(GnssSource(GnssSection(device=device), time.monotonic_ns))


def test_a_serial_receiver_gives_fixes_and_raises_when_unplugged():
    far, near = os.openpty()
    with source_for(os.ttyname(near)) as source, os.fdopen(near, "rb"):
        source.open()
        assert source.read(0) == []
        os.write(far, EPOCH)
        [fix] = wait_for(lambda: source.read(0.05))
        assert fix.altitude_m == 545.4
        os.close(far)
        with pytest.raises(OSError, match=r"disconnected|read failed"):
            source.read(1)


def test_a_tcp_receiver_can_be_opened_again_after_it_hangs_up():
    server = socket.create_server(("127.0.0.1", 0))
    with server, source_for(f"tcp://127.0.0.1:{server.getsockname()[1]}") as source:
        for _ in range(2):
            source.open()
            with server.accept()[0] as receiver:
                receiver.sendall(EPOCH + EPOCH[:30])
            assert len(wait_for(lambda: source.read(0.05))) == 1
            with pytest.raises(ConnectionError):
                source.read(10)
            source.close()


@pytest.mark.parametrize("device", ["tcp://127.0.0.1", "udp://127.0.0.1:1", "gpsd://", "tcp://127.0.0.1:x"])
def test_a_wrong_address_says_what_to_write(device):
    with source_for(device) as source, pytest.raises(FleetloopError, match="tcp://HOST:PORT"):
        source.open()


def test_the_condition_tells_silence_noise_and_no_fix_apart():
    line = SimpleNamespace(now_ns=0, data=b"")
    port = SimpleNamespace(read=lambda _: line.data)
    source = GnssSource(GnssSection(device="bench"), lambda: line.now_ns, lambda: port)
    source.open()

    def later(data):
        line.now_ns, line.data = line.now_ns + 5 * 10**9, data
        return len(source.read(0)), source.condition

    assert later(b"") == (0, "no data")
    assert later(b"\x98\xe6\x00\x7e") == (0, "no NMEA: check the baud rate")
    assert later(rmc("", "", ",,,", "V")) == (0, "no fix")
    assert later(EPOCH) == (1, "")
    assert later(rmc("120005")) == (0, "no fix")
    assert later(b"") == (1, "no data")


@pytest.mark.parametrize(
    ("stated", "system", "corrected"),
    [
        ("2007-05-19", "2027-01-02", "2027-01-02"),
        ("2007-05-19", "2026-12-01", "2027-01-02"),
        ("2007-05-19", "1970-01-01", "2007-05-19"),
        ("2010-01-01", "2027-01-02", "2010-01-01"),
        ("2027-01-02", "2007-05-19", "2027-01-02"),
    ],
)
def test_a_week_rollover_is_corrected_only_where_the_system_clock_shows_it(stated, system, corrected):
    assert in_this_era(Fix("gnss", 0, utc_ns(stated), 48, 11), utc_ns(system)).utc_ns == utc_ns(corrected)


@pytest.fixture
def gpsfake(data, tmp_path):
    """A real gpsd on loopback. With an IPC namespace and a /run of its own, it cannot reach a time service."""
    require("gpsfake", "gpsd", "unshare", root=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = data / "gnss/cat-ms352.log"  # gpsd takes the dates of older logs for a week rollover.
    apart = ["unshare", "--ipc", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"]
    command = [*apart, "gpsfake", "--quiet", "--cycle", "0.01", "--port", str(port), log]
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": "/run"}
    with subprocess.Popen(command, env=environment, cwd=tmp_path, start_new_session=True) as process:
        yield port, log
        os.killpg(process.pid, signal.SIGKILL)


def test_gpsd_gives_the_positions_of_the_log_that_it_is_fed(gpsfake):
    port, log = gpsfake
    with source_for(f"gpsd://127.0.0.1:{port}") as source:

        def connects():
            with suppress(ConnectionRefusedError):
                source.open()
                return True

        wait_for(connects)
        fixes = []
        wait_for(lambda: fixes.extend(source.read(0.05)) or len(fixes) >= 10)
    # A log's first epoch may be caught in the middle.
    assert all(any(agrees(fix, report) for report in gpsd_positions(log)) for fix in fixes[2:])
