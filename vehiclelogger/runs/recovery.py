"""Seals what a logger left open when it died, or when its storage failed."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from vehiclelogger.files import Lock, remove_unfinished, replacing
from vehiclelogger.runs.header import MANIFEST, load_document, save_document
from vehiclelogger.runs.manifest import SIGNALS_TRACK, FilePath, Manifest, SealedFile
from vehiclelogger.runs.segment import DamagedSegmentError, SegmentWriter, read_segment
from vehiclelogger.units import NS_PER_S


def recover(folder: Path) -> None:
    """Close a run whose writer has gone. A run that is closed, or still being written, is left as it is."""
    with suppress(BlockingIOError), Lock(folder, wait=False):
        manifest = load_document(Manifest, folder / MANIFEST)
        if manifest.state == "open":
            # An earlier attempt may have died in mid-copy, and left what a purge would not find.
            remove_unfinished(folder, "*.mcap")
            save_document(recovered(folder, manifest, into=folder), folder / MANIFEST)


def recovered(folder: Path, manifest: Manifest, *, into: Path) -> Manifest:
    return manifest.with_files(*seal_unlisted(folder, manifest, into=into)).model_copy(update={"state": "recovered"})


def seal_unlisted(folder: Path, manifest: Manifest, *, into: Path) -> Iterator[SealedFile]:
    """Rewrite each segment file that the manifest lacks from its whole chunks. One that has none is removed."""
    listed = {file.path for file in manifest.files + manifest.withheld}
    for path in sorted(folder.glob("*/*/*.mcap")):
        name = path.relative_to(folder).as_posix()
        if name in listed or path.is_symlink() or not _is_segment_name(name):
            continue
        with replacing(into / name) as temporary:
            sealed = _copy_whole_chunks(path, temporary, name)
        if sealed:
            yield sealed
        else:
            (into / name).unlink()


def _is_segment_name(name: str) -> bool:
    try:
        TypeAdapter(FilePath).validate_python(name)
    except ValidationError:
        return False
    return True


def _copy_whole_chunks(source: Path, target: Path, name: str) -> SealedFile | None:
    writer = SegmentWriter(target, compress=source.name.startswith(SIGNALS_TRACK))
    chunk_end_ns = 0
    try:
        with suppress(DamagedSegmentError):
            for record in read_segment(source):
                if record.time_ns >= chunk_end_ns:
                    writer.end_chunk(to_disk=False)
                    chunk_end_ns = record.time_ns + NS_PER_S
                writer.add([record])
        return None if writer.is_empty else writer.seal(name)
    finally:
        writer.abandon()
