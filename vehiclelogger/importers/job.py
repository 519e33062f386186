"""One import, from the paths that the user names to a finished run."""

import os
import re
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import UUID, uuid5

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder, sha256_of, sync
from vehiclelogger.importers.buses import BusNumbers
from vehiclelogger.importers.discovery import Discovery
from vehiclelogger.importers.merge import EmptySourceError, Feed, Timeline
from vehiclelogger.importers.source import PLAINLY_UTC_NS, ImportOptions, Recording, Skipped, Source
from vehiclelogger.importers.vehicle import Decoding, receiving_buses
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import DBC_TRACK, Manifest, Vehicle
from vehiclelogger.runs.messages import CAN_STREAM, Fix, Message, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing, Utc
from vehiclelogger.runs.writer import RunWriter

Progress = Callable[[int, int], None]

_NAMESPACE = UUID("6f0f6c0e-3b0c-4c56-9d53-5a1e0c7d2f41")


@dataclass(frozen=True)
class ImportReport:
    run: Run
    skipped: list[Skipped]
    notes: list[str]
    """What the user should check, such as a profile whose signals never appear."""

    @property
    def warnings(self) -> list[str]:
        """The skipped items and the notes, a line each."""
        return [*map(str, self.skipped), *self.notes]


def import_run(
    sources: Sequence[Path],
    out: Path,
    *,
    profile: Path | None = None,
    dbc: Path | None = None,
    name: str | None = None,
    options: ImportOptions | None = None,
    progress: Progress | None = None,
) -> ImportReport:
    """Merge recordings into one run, which appears at `out` whole or not at all.

    `progress` is called with the bytes read so far and the bytes in all.
    """
    if not sources:
        raise FleetloopError("Name at least one recording to import.")
    sources, out = [Path(os.path.abspath(path)) for path in sources], Path(out).resolve()  # noqa: PTH100
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise FleetloopError(f"{out} already exists and is not empty. Give another --out, or remove it first.")
        job = _Job(Decoding.load(profile, dbc), options or ImportOptions(), progress)
        make_folder(out.parent)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".importing-") as scratch:
            job.open(sources, Path(scratch))
            job.write(Path(scratch, "run"), name or _name_of(sources))
            # Renaming fails if something has filled `out` in the meantime.
            Path(scratch, "run").rename(out)
        sync(out.parent)
    except OSError as error:
        raise FleetloopError(f"The import stopped and left nothing behind: {error}.") from error
    return ImportReport(Run.open(out), job.skipped(), job.notes())


def _name_of(sources: Sequence[Path]) -> str:
    first = sources[0]
    if len(sources) > 1 and all(path.parent == first.parent for path in sources):
        return first.parent.name
    return first.name if first.is_dir() else first.stem.removesuffix(".tar")


@dataclass
class _Seen:
    """What passed on its way into the run."""

    buses: set[int] = field(default_factory=set)
    utc_offsets_ns: list[int] = field(default_factory=list)

    def add(self, message: Message) -> None:
        if isinstance(message, CanFrames):
            self.buses.update(receiving_buses(message))
        elif isinstance(message, Fix) and message.utc_ns is not None and message.utc_ns in PLAINLY_UTC_NS:
            self.utc_offsets_ns.append(message.utc_ns - message.time_ns)

    def utc(self, origin_ns: int) -> Utc | None:
        if self.utc_offsets_ns:
            return Utc(start_ns=origin_ns + statistics.median_high(self.utc_offsets_ns), source="gnss")
        return Utc(start_ns=origin_ns, source="log") if origin_ns in PLAINLY_UTC_NS else None


class _Job:
    def __init__(self, decoding: Decoding, options: ImportOptions, progress: Progress | None) -> None:
        self._decoding, self._options, self._progress = decoding, options, progress
        self._buses = BusNumbers(decoding.channels)
        self._discovery = Discovery(
            lambda path: Source(path, options, self._buses, decoded=set(decoding.vehicle.signals))
        )
        self._opened: list[tuple[Source, Recording, int]] = []
        self._feeds: list[Feed] = []
        self._notes: dict[str, None] = {}

    def open(self, paths: Sequence[Path], scratch: Path) -> None:
        for found, source in self._discovery.find(paths, scratch):
            recording = found.read(source)
            try:
                self._feeds.append(Feed(source.path.name, recording.streams))
            except EmptySourceError:
                source.note("nothing in it could be read.")
                continue
            self._opened.append((source, recording, sum(file.stat().st_size for file in recording.files)))
        if not self._feeds:
            causes = "; ".join([*(note.rstrip(".") for note in self.notes()), *map(str, self.skipped())])
            raise FleetloopError(f"There is nothing to import ({causes}). Check that the recording is whole.")

    def write(self, folder: Path, name: str) -> None:
        timeline = Timeline(self._feeds, self._options)
        header = RunHeader(manifest=self._manifest(name), timing=Timing(origin_ns=timeline.start_ns))
        seen = _Seen()
        decoded = self._decoded_signals()
        with RunWriter(folder, header, {path: dbc.read_bytes() for path, dbc in self._decoding.dbcs.items()}) as writer:
            for count, message in enumerate(timeline):
                if isinstance(message, Samples) and message.stream in decoded:
                    self._notes.setdefault(
                        f"The run's {message.stream} is the profile's, from CAN. Another was left out."
                    )
                    continue
                writer.write(message)
                seen.add(message)
                if count % 16 == 0 or isinstance(message, CanFrames | Samples):
                    self._report_progress()
        self._report_progress(finished=True)
        vehicle = replace(self._decoding, vehicle=header.manifest.vehicle).on_buses(seen.buses)
        manifest = writer.manifest.model_copy(update={"vehicle": vehicle})
        # A log that is slightly out of order may hold something earlier than its first line.
        origin_ns = min(
            (file.start_ns for file in manifest.files if file.track != DBC_TRACK), default=timeline.start_ns
        )
        RunHeader(manifest=manifest, timing=Timing(origin_ns=origin_ns, utc=seen.utc(origin_ns))).save(folder)
        self._note_absent_signals(manifest, seen)

    def skipped(self) -> list[Skipped]:
        return [skipped for source in self._discovery.sources for skipped in source.skipped.values()]

    def notes(self) -> list[str]:
        numbered = [f"The channel {channel} became bus {number}." for channel, number in self._buses.chosen.items()]
        return [*(note for source in self._discovery.sources for note in source.notes), *numbered, *self._notes]

    def _manifest(self, name: str) -> Manifest:
        digests = sorted(sha256_of(file) for _, recording, _ in self._opened for file in recording.files)
        drive_id = uuid5(_NAMESPACE, " ".join(digests))
        vehicle = self._vehicle()
        settings = self._options, vehicle.model_dump_json(), [sha256_of(dbc) for dbc in self._decoding.dbcs.values()]
        return Manifest(
            id=uuid5(drive_id, repr(settings)),
            drive_id=drive_id,
            name=re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", name)[:200],
            origin="imported",
            simulated=any(recording.simulated for _, recording, _ in self._opened),
            vehicle=vehicle,
        )

    def _decoded_signals(self) -> set[str]:
        has_can = any(CAN_STREAM in feed.streams for feed in self._feeds)
        return set(self._decoding.vehicle.signals) if has_can else set()

    def _vehicle(self) -> Vehicle:
        vehicle = self._decoding.vehicle
        units = {unit: source.path.name for source, recording, _ in self._opened if (unit := recording.steering_unit)}
        if "steering" in self._decoded_signals():
            return vehicle
        if len(units) > 1:
            raise FleetloopError(
                f"Steering is normalised in {units['normalised']} and an angle in {units['rad']}, and one run cannot "
                "hold both. Import them separately."
            )
        return vehicle.model_copy(update={"steering_unit": next(iter(units), vehicle.steering_unit)})

    def _report_progress(self, *, finished: bool = False) -> None:
        if self._progress:
            total = sum(size for _, _, size in self._opened)
            done = sum(source.fraction_read * size for source, _, size in self._opened)
            self._progress(total if finished else min(round(done), total), total)

    def _note_absent_signals(self, manifest: Manifest, seen: _Seen) -> None:
        vehicle, streams = manifest.vehicle, manifest.stream_counts()
        if absent := {name: rule for name, rule in vehicle.signals.items() if name not in streams}:
            expected = ", ".join(sorted({str(vehicle.buses[rule.bus].number) for rule in absent.values()}))
            found = f"frames on bus {', '.join(map(str, sorted(seen.buses)))}" if seen.buses else "no CAN frames"
            self._notes.setdefault(
                f"The profile's signals never appear: {', '.join(absent)}. It reads them from bus {expected}, and the "
                f"recording has {found}. Check the profile's channel and DBC."
            )
