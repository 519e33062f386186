"""What the link may carry: the profile's upload settings, the driver's say, and what reviewers have asked for."""

import math
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from pathlib import Path
from uuid import UUID

from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.profile import UploadSection
from vehiclelogger.recording.spool import SpooledFile, SpooledRun
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.sync.budget import Ledger
from vehiclelogger.sync.protocol import PART_BYTES
from vehiclelogger.sync.trusted_time import TrustedTime
from vehiclelogger.units import BYTES_PER_MB, NS_PER_S

_NETWORK_MANAGER = Path("/run/NetworkManager")
_SERVICE = "org.freedesktop.NetworkManager"
_METERED_ANSWERS = ("u 1", "u 3")  # NM_METERED_YES and NM_METERED_GUESS_YES
_FRESH_S = 2
# A driver marks a moment after it has happened.
_BEFORE_MARK_NS, _AFTER_MARK_NS = 20 * NS_PER_S, 5 * NS_PER_S


class Kind(IntEnum):
    """In the order in which they go. Signals are small, and make a run reviewable."""

    CLIP = 0
    SIGNALS = 1
    WANTED_VIDEO = 2
    MARKED_VIDEO = 3
    OTHER_VIDEO = 4


@dataclass(frozen=True)
class Terms:
    """How things stand at one moment."""

    settings: UploadSection
    is_metered: bool
    allowed_anyway: bool
    wanted: frozenset[str]
    budget_bytes: float
    """What is left of the day's or the month's, whichever is less."""
    allowance_bytes: float
    """What is left of the clips' own."""

    def kind(self, run: SpooledRun, file: SealedFile) -> Kind:
        manifest = run.header.manifest
        if manifest.capture:
            return Kind.CLIP
        if not file.camera:
            return Kind.SIGNALS
        if run.folder.name in self.wanted:
            return Kind.WANTED_VIDEO
        is_marked = any(
            file.start_ns - _AFTER_MARK_NS <= at <= file.end_ns + _BEFORE_MARK_NS for at in manifest.marks_ns
        )
        return Kind.MARKED_VIDEO if is_marked else Kind.OTHER_VIDEO

    def ordinary_room(self, run: SpooledRun, file: SealedFile) -> float:
        """How many bytes of it may go now without the clips' allowance."""
        kind = self.kind(run, file)
        if self.allowed_anyway or kind == Kind.WANTED_VIDEO:
            return math.inf
        is_kept = kind == Kind.OTHER_VIDEO and self.settings.video == "on_request"
        return 0 if is_kept or (file.camera and self.is_metered) else self.budget_bytes

    def room(self, run: SpooledRun, file: SealedFile) -> float:
        return max(self.ordinary_room(run, file), self.allowance_bytes if run.header.manifest.capture else 0)

    def admits(self, run: SpooledRun, file: SealedFile) -> bool:
        """A file that is larger than a day's budget goes a few parts a day."""
        return self.room(run, file) >= min(file.size, PART_BYTES)

    @property
    def why_video_waits(self) -> str:
        if self.settings.video == "on_request":
            return "this car sends video on request"
        return "the link is metered" if self.is_metered else "the data budget is spent"


class LinkPolicy:
    """Its state is in files, so that the logger, the worker and the command line agree."""

    def __init__(self, home: CarHome) -> None:
        self.home = home
        self._settings_path, self._override = home.root / "upload.json", home.live / "video-allowed"
        self._wanted, self._ledger = home.root / "video-wanted", home.root / "data-used.json"
        self._asked_s, self._network_is_metered = -float("inf"), False

    def configure(self, settings: UploadSection) -> None:
        save_document(settings, self._settings_path)

    @property
    def settings(self) -> UploadSection:
        return load_document(UploadSection, self._settings_path) if self._settings_path.exists() else UploadSection()

    @property
    def video_allowed_anyway(self) -> bool:
        return self._override.exists()

    def allow_video(self, allowed: bool) -> None:
        """The driver's permission lasts until the waiting video has gone."""
        if allowed:
            write_atomically(self._override, b"")
        else:
            self._override.unlink(missing_ok=True)

    def want_video(self, run_ids: Iterable[UUID]) -> None:
        """The runs whose video reviewers are waiting for, in place of those of before."""
        if (wanted := frozenset(map(str, run_ids))) != self._wanted_runs():
            write_atomically(self._wanted, "\n".join(sorted(wanted)).encode())

    def terms(self) -> Terms:
        settings, ledger, today = self.settings, Ledger.load(self._ledger), self._today()
        return Terms(
            settings=settings,
            is_metered=self.is_metered(),
            allowed_anyway=self.video_allowed_anyway,
            wanted=self._wanted_runs(),
            budget_bytes=min(
                _left(settings.mb_per_day, ledger.sent.get(today, 0)),
                _left(settings.mb_per_month, ledger.sent_in_month(today)),
            ),
            allowance_bytes=_left(settings.clip_mb_per_day, ledger.on_allowance.get(today, 0)),
        )

    def spend(self, size: int, *, on_allowance: bool) -> None:
        """A size below 0 gives back what was counted and not sent."""
        settings = self.settings
        if size and (on_allowance or (settings.mb_per_day, settings.mb_per_month) != (None, None)):
            Ledger.load(self._ledger).adding(self._today(), size, on_allowance=on_allowance).save(self._ledger)

    def forfeit(self, runs: list[SpooledRun]) -> list[SpooledFile]:
        """The unsent files that may be deleted when the disk is full. By default there are none."""
        if not self.settings.delete_unsent_video:
            return []
        terms = self.terms()
        return [
            (run, file) for run in runs for file in run.files("missing") if terms.kind(run, file) == Kind.OTHER_VIDEO
        ]

    def carries_video(self) -> bool:
        return self.video_allowed_anyway or not self.is_metered()

    def is_metered(self) -> bool:
        if (metered := self.settings.metered) != "auto":
            return metered
        if _NETWORK_MANAGER.is_dir() and time.monotonic() - self._asked_s > _FRESH_S:
            self._asked_s = time.monotonic()
            command = ["busctl", "get-property", _SERVICE, "/" + _SERVICE.replace(".", "/"), _SERVICE, "Metered"]
            # Without an answer, the last one stands.
            with suppress(OSError, subprocess.SubprocessError):
                answer = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout
                self._network_is_metered = answer.strip() in _METERED_ANSWERS
        return self._network_is_metered

    def _wanted_runs(self) -> frozenset[str]:
        return frozenset(self._wanted.read_text().split() if self._wanted.exists() else ())

    def _today(self) -> date:
        return TrustedTime(self.home).now().time.date()


def _left(limit_mb: float | None, used_bytes: int) -> float:
    return math.inf if limit_mb is None else max(limit_mb * BYTES_PER_MB - used_bytes, 0)
