"""What `vehiclelogger inspect` says of a run."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.manifest import DBC_TRACK, SealedFile
from vehiclelogger.runs.messages import Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.tables import stream_of
from vehiclelogger.units import NS_PER_S


@dataclass(frozen=True)
class StreamSummary:
    count: int
    first_ns: int | None
    last_ns: int | None
    rate_hz: float | None


def summarise_streams(run: Run) -> dict[str, StreamSummary]:
    """Counts come from the manifest, and times from each stream's first and last file."""
    files = run.files()
    spans: dict[str, dict[str, tuple[int, int]]] = {}
    summaries = {}
    for stream, count in run.manifest.stream_counts().items():
        holders = [file for file in files if stream in file.streams]
        for file in holders[:1] + holders[-1:]:
            if file.path not in spans:
                spans[file.path] = _spans(run, file)
        if not holders:
            summaries[stream] = StreamSummary(count, None, None, None)
            continue
        first_ns, last_ns = spans[holders[0].path][stream][0], spans[holders[-1].path][stream][1]
        present = sum(file.streams[stream] for file in holders)
        rate_hz = (present - 1) * NS_PER_S / (last_ns - first_ns) if last_ns > first_ns else None
        summaries[stream] = StreamSummary(count, first_ns, last_ns, rate_hz)
    return summaries


def _spans(run: Run, file: SealedFile) -> dict[str, tuple[int, int]]:
    times: dict[str, list[int]] = {}
    for message in run.read_file(file):
        is_batch = isinstance(message, CanFrames | Samples)
        ends = [int(np.min(message.time_ns)), int(np.max(message.time_ns))] if is_batch else [int(message.time_ns)]
        times.setdefault(stream_of(message), []).extend(ends)
    return {stream: (min(ends), max(ends)) for stream, ends in times.items()}


def summarise(run: Run) -> dict[str, object]:
    manifest = run.manifest
    return {
        "streams": {name: asdict(summary) for name, summary in summarise_streams(run).items()},
        **manifest.model_dump(mode="json", exclude={"files"}),
        "start_ns": run.header.start_ns,
        "duration_ns": run.header.length_ns,
        "start_utc": _start_utc(run),
        "clock": run.timing.model_dump(mode="json", exclude={"clocks": {"__all__": {"knots"}}}),
        "calibrated": run.calibration is not None,
        "segments": len({file.segment for file in manifest.files if file.track != DBC_TRACK}),
        "size_bytes": sum(file.size for file in manifest.files),
        "missing_files": _missing(run),
    }


def describe(run: Run) -> str:
    manifest, utc = run.manifest, run.timing.utc
    facts = {
        "Run": f"{manifest.name} ({manifest.id})" if manifest.name else str(manifest.id),
        "State": ", ".join([manifest.origin, manifest.state, *(["simulated"] if manifest.simulated else [])]),
        "Vehicle": ", ".join(filter(None, [manifest.vehicle_name, manifest.vehicle.model])),
        "Driver": manifest.driver,
        "Start": f"{_start_utc(run)} (from {utc.source})" if utc else "UTC unknown",
        "Length": f"{run.header.length_ns / NS_PER_S:.1f} s",
        "Clip": f"of run {manifest.capture.source}, from {run.header.start_ns / NS_PER_S:.1f} s"
        if manifest.capture
        else "",
        "Size": f"{sum(file.size for file in manifest.files) / 1e6:.1f} MB",
        "Cameras": ", ".join(f"{name} {size.width}x{size.height}" for name, size in manifest.cameras.items()),
        "Steering": "normalised, not an angle" if manifest.vehicle.steering_unit == "normalised" else "",
        "Not here": f"{len(missing)} files, from {missing[0]}" if (missing := _missing(run)) else "",
    }
    streams = summarise_streams(run)
    width = max(map(len, ["stream", *streams]))
    rows = [("stream", "count", "first s", "last s", "rate Hz")]
    for name, stream in streams.items():
        ends = ("" if end is None else f"{end / NS_PER_S:.3f}" for end in (stream.first_ns, stream.last_ns))
        rows.append(
            (name, f"{stream.count:,}", next(ends), next(ends), f"{stream.rate_hz:.1f}" if stream.rate_hz else "")
        )
    return "\n".join(
        [
            *(f"{label:<9} {text}" for label, text in facts.items() if text),
            "",
            *(row[0].ljust(width) + "".join(cell.rjust(12) for cell in row[1:]) for row in rows),
        ]
    )


def _start_utc(run: Run) -> str | None:
    if run.timing.utc is None:
        return None
    start = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=run.timing.utc.start_ns // 1000)
    return start.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _missing(run: Run) -> list[str]:
    return sorted({file.path for file in run.manifest.files} - {file.path for file in run.files()})
