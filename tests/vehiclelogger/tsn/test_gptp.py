import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.machine import require
from tests.support.netns import Namespace
from tests.support.waiting import wait_for
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.runs.messages import Event, Record
from vehiclelogger.tsn import gptp
from vehiclelogger.tsn.gptp import GptpState, Reading
from vehiclelogger.units import NS_PER_MS, NS_PER_S

UTC_NS = 1_800_000_000 * NS_PER_S
# With free_running, ptp4l measures and never sets a clock.
CONFIGURATION = """[global]
free_running 1
time_stamping software
transportSpecific 0x1
ptp_dst_mac 01:80:C2:00:00:0E
network_transport L2
delay_mechanism P2P
follow_up_info 1
assume_two_step 1
logAnnounceInterval -2
logSyncInterval -3
logMinPdelayReqInterval -2
neighborPropDelayThresh 100000000
min_neighbor_prop_delay -20000000
tx_timestamp_timeout 1000
"""


def test_a_real_ptp4l_is_seen_to_lock_and_to_lose_its_grandmaster():
    require("ptp4l", "pmc")
    with ExitStack() as stack:
        # A socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        network = stack.enter_context(stack.enter_context(Namespace()).entered())
        network.connect("car", "switch")
        (source,) = real_car(Profile(tsn={"gptp_socket": folder / "car"})).sources
        source.open()
        with pytest.raises(ConnectionError, match="ptp4l does not answer"):
            source.read(0)

        def start(name, priority):
            (folder / "cfg").write_text(f"{CONFIGURATION}uds_address {folder / name}\npriority1 {priority}\n")
            process = stack.enter_context(subprocess.Popen(["ptp4l", "-q", "-f", folder / "cfg", "-i", name]))
            stack.callback(process.terminate)
            wait_for((folder / name).exists)
            return process

        def tell(name, command):
            words = ["pmc", "-u", "-b", "0", "-t", "1", "-s", folder / name, "-i", folder / "pmc", command]
            subprocess.run(words, check=True, capture_output=True)

        grandmaster = start("switch", 1)
        start("car", 200)
        # A free-running port counts as calibrated only once it is told so.
        tell("car", "SET SYNCHRONIZATION_UNCERTAIN_NP 0")
        tell(
            "switch",
            "SET GRANDMASTER_SETTINGS_NP clockClass 6 clockAccuracy 0x20 offsetScaledLogVariance 0xffff "
            "currentUtcOffset 0 leap61 0 leap59 0 currentUtcOffsetValid 1 ptpTimescale 1 timeTraceable 1 "
            "frequencyTraceable 1 timeSource 0x20",
        )
        heard = []

        def event():
            heard[:] = source.read(0)
            return next((message.text for message in heard if isinstance(message, Event)), None)

        assert wait_for(event).startswith("gPTP is locked to ")
        state = GptpState.from_record(next(message for message in heard if isinstance(message, Record)))
        assert (state.locked, state.utc_offset_s) == (True, 0)
        now_ns = time.time_ns()
        assert state.utc_of(now_ns % 2**32, 0) == now_ns
        grandmaster.terminate()
        assert wait_for(event) == "gPTP has lost its lock"


@pytest.mark.parametrize("utc_offset_s", [37, 38])
@pytest.mark.parametrize("in_hardware", [True, False])
def test_utc_follows_from_a_stamp_by_the_offset_that_the_grandmaster_announces(utc_offset_s, in_hardware):
    offset_ns = utc_offset_s * NS_PER_S
    reading = Reading(True, 40, UTC_NS + offset_ns * in_hardware, "gm", utc_offset_s)
    # A car whose network card keeps the time may still believe that it is 1970.
    state = GptpState.judge(reading, replace(reading, sync_ns=1), date_ns=0 if in_hardware else UTC_NS)
    state = GptpState.from_record(state.to_record(0))
    event_ns = UTC_NS + 9100 * NS_PER_MS
    for stamp_ns in (event_ns + offset_ns, (event_ns + offset_ns) % 2**32):
        assert state.utc_of(stamp_ns, elapsed_ns=9 * NS_PER_S) == event_ns


@pytest.mark.parametrize("fault", [{"is_following": False}, {"offset_ns": -2 * NS_PER_MS}, {"sync_ns": 1}])
def test_there_is_no_lock_unless_a_port_follows_closely_and_syncs_arrive(fault):
    before = Reading(True, 0, 1, "gm", 37)
    state = GptpState.judge(replace(before, **{"sync_ns": 2} | fault), before, 0)
    assert (state.locked, state.utc_of(0, 0)) == (False, None)


@given(st.lists(st.tuples(st.sampled_from([b"\x20\x03", b"\x20\x04", b"\xc0\0", b""]), st.binary(max_size=60))))
def test_any_replies_give_a_reading_or_a_value_error(replies):
    head = b"\x1d" + bytes(45) + b"\2\0\0\1\0\0"
    with suppress(ValueError):
        assert len(gptp.parse(head + question + rest for question, rest in replies).grandmaster) == 16
