"""Decoding and storing the CAN traffic of a real Toyota RAV4."""

import time
from dataclasses import replace
from itertools import pairwise

from tests.benchmarks import Result, best_seconds
from tests.support.data import DATA

FRAMES = 5_000_000
DBC = DATA / "rav4/toyota_rav4_2017_pt_generated.dbc"
LIVE_BATCH_NS = 50_000_000


def rav4_frames():
    """The one segment that there is: 135,468 frames on all buses, in order of time."""
    from vehiclelogger.canbus.frames import CanFrames
    from vehiclelogger.importers.formats import comma
    from vehiclelogger.importers.source import Source

    return CanFrames.join(list(comma.read(Source(DATA / "rav4/segment")).streams[0]))


def long_drive():
    """The segment's frames on the bus that the DBC describes, and the same repeated end to end up to FRAMES."""
    import numpy as np

    frames = rav4_frames()
    segment = frames[frames.bus == 0]
    laps, rows = np.divmod(np.arange(FRAMES), len(segment))
    time_ns = segment.time_ns[rows] - segment.time_ns[0] + laps * 61 * 10**9
    return segment, replace(segment[rows], time_ns=time_ns, stamp_ns=time_ns)


def decode_everything(database, frames):
    """Times and values of every signal that occurs, from a DBC that is already loaded."""
    from vehiclelogger.canbus.decode import Decoder

    decoded = {name: found for name, found in Decoder(database, 0).decode(frames).items() if len(found.rows)}
    # A message's signals share their times, here as in asammdf.
    rows = {id(found.rows): found.rows for found in decoded.values()}
    times = {key: frames.time_ns[shared] for key, shared in rows.items()}
    return {name: (times[id(found.rows)], found.values) for name, found in decoded.items()}


def time_ours(frames):
    from vehiclelogger.canbus.dbc import load_dbc

    database = load_dbc(DBC)
    seconds = best_seconds(lambda: decode_everything(database, frames), clock=time.process_time)
    return seconds, decode_everything(database, frames)


def speeds(ours_s, baseline_s, target, signals):
    details = {"frames": FRAMES, "signals": len(signals), "values": sum(len(values) for _, values in signals.values())}
    return Result(FRAMES / ours_s / 1e6, FRAMES / baseline_s / 1e6, "M frames per CPU second", True, target, details)


def decode_against_cantools(_scratch):
    import cantools
    import numpy as np

    segment, frames = long_drive()
    ours_s, ours = time_ours(frames)
    messages = {message.frame_id: message for message in cantools.database.load_file(DBC, strict=False).messages}
    lap = list(zip(segment.id.tolist(), map(bytes, segment.data), strict=True))
    drive = (lap * (FRAMES // len(lap) + 1))[:FRAMES]

    def loop():
        # It is not even asked to keep what it decodes.
        for frame_id, payload in drive:
            if message := messages.get(frame_id):
                message.decode(payload, decode_choices=False)

    baseline_s = best_seconds(loop, repeats=1, clock=time.process_time)

    expected = {}
    for row, (frame_id, payload) in enumerate(lap):
        if message := messages.get(frame_id):
            for name, value in message.decode(payload, decode_choices=False).items():
                key = f"{message.name}.{name}"
                if key not in expected:
                    expected[key] = np.full(len(lap), np.nan)
                expected[key][row] = value
    assert ours.keys() == expected.keys()
    for name, (time_ns, values) in ours.items():
        column = np.resize(expected[name], FRAMES)
        carried = ~np.isnan(column)
        assert np.array_equal(values, column[carried]), name
        assert np.array_equal(time_ns, frames.time_ns[carried]), name
    return speeds(ours_s, baseline_s, 25, ours)


def bus_log(frames, path):
    """An MF4 file of bus logging, with the records that python-can and a CANedge write."""
    import numpy as np
    from asammdf import MDF, Signal
    from asammdf.blocks.source_utils import Source
    from asammdf.blocks.v4_constants import BUS_TYPE_CAN, SOURCE_BUS
    from can.io.mf4 import STD_DTYPE

    fields = [(name, "(8,)u1" if name.endswith("DataBytes") else STD_DTYPE[name]) for name in STD_DTYPE.names]
    records = np.zeros(len(frames), fields)
    columns = {"BusChannel": 1, "ID": frames.id, "DLC": 8, "DataLength": 8, "DataBytes": frames.data}
    for name, column in columns.items():
        records[f"CAN_DataFrame.{name}"] = column
    source = Source("CAN", "CAN", "", SOURCE_BUS, BUS_TYPE_CAN)
    with MDF(version="4.10") as mdf:
        mdf.append(Signal(records, frames.time_ns / 1e9, name="CAN_DataFrame", source=source), acq_source=source)
        return mdf.save(path)


def decode_against_asammdf(scratch):
    import canmatrix.formats
    import numpy as np
    from asammdf import MDF

    _, frames = long_drive()
    ours_s, ours = time_ours(frames)
    with MDF(bus_log(frames, scratch / "drive.mf4"), process_bus_logging=False, temporary_folder=scratch) as mdf:
        database = {"CAN": [(canmatrix.formats.loadp_flat(str(DBC)), 0)]}
        extracted = []
        baseline_s = best_seconds(lambda: extracted.append(mdf.extract_bus_logging(database)), 2, time.process_time)
    for name, (time_ns, values) in ours.items():
        theirs = extracted[-1].get(f"CAN1.{name}", raw=True).physical(ignore_value2text_conversions=True)
        np.testing.assert_allclose(values, theirs.samples, rtol=1e-12, atol=1e-12, err_msg=name)
        np.testing.assert_allclose(time_ns / 1e9, theirs.timestamps, atol=1e-6, err_msg=name)
    for result in extracted:
        result.close()
    return speeds(ours_s, baseline_s, 2, ours)


def stored_bytes(folder, frames, profile):
    """Record the frames as a car would, check that they all come back, and give the size of the segments."""
    import numpy as np

    from tests.support.frames import as_rows
    from vehiclelogger.canbus.frames import CanFrames
    from vehiclelogger.runs.header import RunHeader
    from vehiclelogger.runs.manifest import SIGNALS_TRACK, Manifest
    from vehiclelogger.runs.reader import Run
    from vehiclelogger.runs.timing import Timing
    from vehiclelogger.runs.writer import RunWriter

    origin_ns = int(frames.time_ns[0])
    header = RunHeader(manifest=Manifest(vehicle=profile.describe()), timing=Timing(origin_ns=origin_ns))
    cuts = frames.time_ns.searchsorted(np.arange(origin_ns, frames.time_ns[-1] + 1, LIVE_BATCH_NS)).tolist()
    with RunWriter(folder, header, profile.dbc_files(), live=True) as writer:
        for start, end in pairwise([*cuts, len(frames)]):
            writer.write(frames[start:end])
    run = Run.open(folder)
    read = CanFrames.join(list(run.can()))
    assert as_rows(replace(read, time_ns=read.time_ns + origin_ns)) == as_rows(frames)
    return sum(run.locate(file).stat().st_size for file in run.files(SIGNALS_TRACK))


def size_against_blf(scratch):
    import can

    from vehiclelogger.canbus.frames import Flag
    from vehiclelogger.profile import Profile

    frames, blf = rav4_frames(), scratch / "segment.blf"
    columns = frames.time_ns, frames.bus, frames.id, frames.flags
    with can.BLFWriter(blf) as writer:
        for time_ns, bus, frame_id, flags, payload in zip(*(c.tolist() for c in columns), frames.data, strict=True):
            kind = {"is_extended_id": bool(flags & Flag.EXTENDED), "is_rx": not flags & Flag.SENT}
            writer(can.Message(time_ns / 1e9, frame_id, channel=bus, data=bytes(payload), **kind))
    raw = stored_bytes(scratch / "raw", frames, Profile())
    with_signals = stored_bytes(scratch / "signals", frames, Profile.load(DATA / "rav4/profile.toml"))
    details = {"frames": len(frames), "with_plain_signal_channels": with_signals / len(frames)}
    return Result(raw / len(frames), blf.stat().st_size / len(frames), "bytes a frame", False, 2, details)


BENCHMARKS = {
    "can-decode": decode_against_cantools,
    "can-decode-asammdf": decode_against_asammdf,
    "can-size": size_against_blf,
}
