"""Unpacks tar and zip archives. Only plain files come out, and only inside the given folder."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.source import Source

MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 200
"""Text logs unpack to about ten times their size."""

_ALWAYS_ALLOWED_BYTES = 64 * 2**20
_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
# zipfile raises RuntimeError for a member that needs a password.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class _Member(NamedTuple):
    name: str
    size: int
    is_plain: bool
    open: Callable[[], IO[bytes] | None]


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(_ENDINGS)


def unpack(source: Source, scratch: Path) -> Path:
    """The folder that holds the archive's files."""
    archive, folder = source.path, scratch / source.path.name
    folder.mkdir()
    room = min(max(archive.stat().st_size * MAX_EXPANSION, _ALWAYS_ALLOWED_BYTES), shutil.disk_usage(folder).free)
    try:
        for count, member in enumerate(_members(archive), 1):
            room -= member.size
            if room < 0 or count > MAX_MEMBERS:
                raise FleetloopError(
                    f"{archive} unpacks to more than the disk has free, than {MAX_EXPANSION} times its size, or than "
                    f"{MAX_MEMBERS:,} files. If you trust it, unpack it yourself and import the folder."
                )
            path = PurePosixPath(member.name.replace("\\", "/"))
            if not member.is_plain or path.is_absolute() or ".." in path.parts or not (content := member.open()):
                source.skip("a link, or a path that leaves the archive", member.name)
                continue
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with content, (folder / path).open("wb") as file:
                shutil.copyfileobj(content, file)
    except _DAMAGE as error:
        raise FleetloopError(f"{archive} cannot be unpacked ({error}). Copy it again.") from error
    return folder


def _members(archive: Path) -> Iterator[_Member]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield _Member(info.filename, info.file_size, True, partial(zipped.open, info))
    else:
        with tarfile.open(archive) as tar:
            for item in tar:
                if not item.isdir():
                    yield _Member(item.name, item.size, item.isfile(), partial(tar.extractfile, item))
