"""Brings the platform up to date with the spool. All progress is in the spool's receipts and in the store."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from vehiclelogger.files import sha256_of
from vehiclelogger.recording.spool import FileState, Receipt, Spool, SpooledRun
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.sync.client import PlatformClient, RefusedError
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.sync.protocol import RunState
from vehiclelogger.sync.transfer import Transfer
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)

# A driver marks a moment after it has happened.
_BEFORE_MARK_NS, _AFTER_MARK_NS = 20 * NS_PER_S, 5 * NS_PER_S


class _VideoPausedError(Exception):
    pass


class Uploader:
    def __init__(self, spool: Spool, policy: LinkPolicy) -> None:
        self.made_progress = False
        """Whether the last pass delivered anything, even if it then failed."""
        self._spool, self._policy = spool, policy
        self._refusals: dict[Path, RefusedError] = {}

    def has_work(self) -> bool:
        runs = self._spool.runs()
        return any(_is_unheard(run) or run.files("verifying") for run in runs) or bool(self._sendable(runs))

    def run_pass(self, client: PlatformClient) -> None:
        """Send each file that may go, most urgent first. A run that the platform refuses holds up no other."""
        self._refusals = {}
        with closing(Transfer(client.ca, self._policy.settings.max_mbit_s)) as transfer:
            try:
                self._send_all(client, transfer)
            finally:
                self.made_progress = transfer.parts_sent > 0
        if not any(file.camera for run in self._spool.runs() for file in run.files("missing")):
            self._policy.allow_video(False)
        if self._refusals:
            raise next(iter(self._refusals.values()))

    def _send_all(self, client: PlatformClient, transfer: Transfer) -> None:
        tried: set[Path] = set()
        while True:
            for run in self._unrefused():
                # Verification is asked after once a pass; a new file may be sealed at any time.
                if _is_unheard(run) or (not tried and run.files("verifying")):
                    with self._unless_refused(run):
                        _record(run, client.declare(run.header))
            declared = [run for run in self._unrefused() if not _is_unheard(run)]
            waiting = [(run, file) for run, file in self._sendable(declared) if run.folder / file.path not in tried]
            if not waiting:
                return
            run, file = min(waiting, key=lambda pair: _urgency(*pair))
            tried.add(run.folder / file.path)
            with self._unless_refused(run), suppress(_VideoPausedError):
                self._send(run, file, client, transfer)

    def _send(self, run: SpooledRun, file: SealedFile, client: PlatformClient, transfer: Transfer) -> None:
        run_id, path = run.header.manifest.id, run.folder / file.path
        if path.stat().st_size != file.size:
            run.save_receipt(run.receipt.model_copy(update={"files": run.receipt.files | _damaged(run, file)}))
            return
        with path.open("rb") as source:

            def read(size: int, offset: int) -> bytes:
                if file.camera and not self._policy.carries_video():
                    raise _VideoPausedError
                return os.pread(source.fileno(), size, offset)

            transfer.send(client.plan_upload(run_id, file.path).parts, read)
        _record(run, client.finish_upload(run_id, file.path), file)

    def _sendable(self, runs: list[SpooledRun]) -> list[tuple[SpooledRun, SealedFile]]:
        waiting = [(run, file) for run in runs for file in run.files("missing")]
        return waiting if waiting and self._policy.carries_video() else [pair for pair in waiting if not pair[1].camera]

    def _unrefused(self) -> list[SpooledRun]:
        return [run for run in self._spool.runs() if run.folder not in self._refusals]

    @contextmanager
    def _unless_refused(self, run: SpooledRun) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            self._refusals[run.folder] = RefusedError(f"The platform refused run {run.folder.name}: {error}")


def _urgency(run: SpooledRun, file: SealedFile) -> int:
    """Signals are small and make a run reviewable. Then comes the video of marked moments, and then the rest."""
    if not file.camera:
        return 0
    marks_ns = run.header.manifest.marks_ns
    return 1 if any(file.start_ns - _AFTER_MARK_NS <= mark <= file.end_ns + _BEFORE_MARK_NS for mark in marks_ns) else 2


def _is_unheard(run: SpooledRun) -> bool:
    return run.has_data and run.receipt.declared != run.digest


def _record(run: SpooledRun, answer: RunState, *just_sent: SealedFile) -> None:
    states: dict[str, FileState] = dict(answer.files)
    for file in (*run.files("damaged", "verifying"), *just_sent):
        # The platform found another hash. If the fault is on our disk, sending the file again will not mend it.
        if states.get(file.path) == "missing" and sha256_of(run.folder / file.path) != file.sha256:
            states |= _damaged(run, file)
    receipt = Receipt(declared=run.digest, files=states)
    if receipt != run.receipt:
        run.save_receipt(receipt)


def _damaged(run: SpooledRun, file: SealedFile) -> dict[str, FileState]:
    if run.receipt.files.get(file.path) != "damaged":
        logger.error("%s has changed on the disk since it was sealed. It stays in the car.", run.folder / file.path)
    return {file.path: "damaged"}
