"""Brings the platform up to date with the spool. All progress is in the spool's receipts and in the store."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import accumulate
from pathlib import Path

from vehiclelogger.capture.cutter import Cutter
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.recording.spool import FileState, Receipt, Spool, SpooledFile, SpooledRun
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.sync.client import PlatformClient, RefusedError
from vehiclelogger.sync.policy import Kind, LinkPolicy
from vehiclelogger.sync.protocol import RunState
from vehiclelogger.sync.transfer import Transfer

logger = logging.getLogger(__name__)

_LOOKING_SHARE = 0.1


class _VideoPausedError(Exception):
    pass


class Uploader:
    def __init__(self, spool: Spool, policy: LinkPolicy, on_part: Callable[[], object] = lambda: None) -> None:
        self.made_progress = False
        """Whether the last pass delivered anything, even if it then failed."""
        self._spool, self._policy, self._on_part = spool, policy, on_part
        self._cutter = Cutter(policy.home, spool, lambda: spool.make_room(policy.forfeit))
        self._troubles: dict[Path, FleetloopError] = {}
        """By the run or the file that has been set aside for the rest of the pass."""

    def has_work(self) -> bool:
        # In the order of the work, so that what the worker moves on meanwhile is found at its next stage.
        return self.has_unsent() or any(run.files("verifying") for run in self._spool.runs())

    def has_unsent(self) -> bool:
        if self._cutter.has_work():
            return True
        runs = self._spool.runs()
        return any(run.is_unheard for run in runs) or bool(self._sendable(runs))

    def run_pass(self, client: PlatformClient) -> None:
        """Send each file that may go, most urgent first. A refused run, or an unreadable file, holds up no other."""
        self._troubles, self.made_progress = {}, False
        with closing(Transfer(client.store_trust, self._policy.settings.max_mbit_s, self._part_sent)) as transfer:
            self._send_all(client, transfer)
        self.end_spent_permission()
        if self._troubles:
            raise next(iter(self._troubles.values()))

    def end_spent_permission(self) -> None:
        """Left standing, the driver's permission would send the next drive's video over a metered link."""
        if not any(file.camera for run in self._spool.runs() for file in run.files("missing")):
            self._policy.allow_video(False)

    def _send_all(self, client: PlatformClient, transfer: Transfer) -> None:
        tried: set[tuple[Path, str]] = set()
        while True:
            self._cut_clips()
            for run in self._unrefused():
                # Verification is asked after once a pass; a new file may be sealed at any time.
                if run.is_unheard or (not tried and run.files("verifying")):
                    with self._unless_refused(run):
                        _record(run, client.declare(run.header))
            started_s = time.monotonic()
            declared = [run for run in self._unrefused() if not run.is_unheard]
            waiting = [(run, file) for run, file in self._sendable(declared) if (run.folder, file.path) not in tried]
            if not waiting:
                return
            # After weeks offline, looking through the spool takes longer than sending a file does.
            look_again_s = started_s + (time.monotonic() - started_s) / _LOOKING_SHARE
            for run, file in waiting:
                tried.add((run.folder, file.path))
                with self._unless_refused(run), self._unless_unreadable(run, file), suppress(_VideoPausedError):
                    self._send(run.with_latest_receipt(), file, client, transfer)
                if time.monotonic() > look_again_s or run.folder in self._troubles:
                    break

    def _cut_clips(self) -> None:
        """Before any call, so that it is done offline too, and before any video can use up the budget."""
        try:
            if self._spool.folder not in self._troubles:
                self._cutter.cut()
        except (OSError, FleetloopError) as error:
            self._troubles[self._spool.folder] = FleetloopError(f"Clips cannot be cut: {error}")

    def _part_sent(self) -> None:
        self.made_progress = True
        self._on_part()

    def _send(self, run: SpooledRun, file: SealedFile, client: PlatformClient, transfer: Transfer) -> None:
        run_id, path = run.header.manifest.id, run.folder / file.path
        if path.stat().st_size != file.size:
            run.save_receipt(run.receipt.model_copy(update={"files": run.receipt.files | _damaged(run, file)}))
            return
        terms = self._policy.terms()
        if not terms.admits(run, file):
            return
        parts, room = client.plan_upload(run_id, file.path).parts, terms.room(run, file)
        fitting = parts[: sum(total <= room for total in accumulate(part.size for part in parts))]
        counted, sent = sum(part.size for part in fitting), list[int]()
        on_allowance = counted > terms.ordinary_room(run, file)
        may_pause = terms.kind(run, file) > Kind.WANTED_VIDEO
        with path.open("rb") as source:

            def read(size: int, offset: int) -> bytes:
                if may_pause and not self._policy.carries_video():
                    raise _VideoPausedError
                sent.append(size)
                return os.pread(source.fileno(), size, offset)

            # Counted beforehand, as a car may lose its power in mid-file at the end of every drive.
            self._policy.spend(counted, on_allowance=on_allowance)
            try:
                transfer.send(fitting, read)
            finally:
                self._policy.spend(sum(sent) - counted, on_allowance=on_allowance)
        if fitting == parts:
            _record(run, client.finish_upload(run_id, file.path), file)

    def _sendable(self, runs: list[SpooledRun]) -> list[SpooledFile]:
        """Most urgent first."""
        if not (waiting := [(run, file) for run in runs for file in run.files("missing")]):
            return []
        terms = self._policy.terms()
        return sorted((pair for pair in waiting if terms.admits(*pair)), key=lambda pair: terms.kind(*pair))

    def _unrefused(self) -> list[SpooledRun]:
        return [run for run in self._spool.runs() if run.folder not in self._troubles]

    @contextmanager
    def _unless_refused(self, run: SpooledRun) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            self._troubles[run.folder] = RefusedError(f"The platform refused run {run.folder.name}: {error}")

    @contextmanager
    def _unless_unreadable(self, run: SpooledRun, file: SealedFile) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            path = run.folder / file.path
            self._troubles[path] = FleetloopError(f"{path} cannot be sent: {error.strerror}. Check the disk.")


def _record(run: SpooledRun, answer: RunState, *just_sent: SealedFile) -> None:
    states: dict[str, FileState] = dict(answer.files)
    for file in (*run.files("damaged", "verifying"), *just_sent):
        # The platform found another hash. If the fault is on our disk, sending the file again will not mend it.
        if states.get(file.path) == "missing" and not _is_intact(run, file):
            states |= _damaged(run, file)
    receipt = Receipt(declared=run.digest, files=states)
    if receipt != run.receipt:
        run.save_receipt(receipt)


def _is_intact(run: SpooledRun, file: SealedFile) -> bool:
    try:
        return sha256_of(run.folder / file.path) == file.sha256
    except OSError:
        return False


def _damaged(run: SpooledRun, file: SealedFile) -> dict[str, FileState]:
    if run.receipt.files.get(file.path) != "damaged":
        logger.error("%s has changed on the disk since it was sealed. It stays in the car.", run.folder / file.path)
    return {file.path: "damaged"}
