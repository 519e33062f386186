"""Brings the platform up to date with the spool. All progress is in the spool's receipts and in the store."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from vehiclelogger.files import sha256_of
from vehiclelogger.recording.spool import FileState, Receipt, Spool, SpooledRun
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.sync.client import PlatformClient, RefusedError
from vehiclelogger.sync.protocol import RunState
from vehiclelogger.sync.transfer import Transfer

logger = logging.getLogger(__name__)


def has_work(spool: Spool) -> bool:
    return any(_is_unheard(run) or run.files("missing", "verifying") for run in spool.runs())


def upload_spool(spool: Spool, client: PlatformClient) -> None:
    """Send every sealed file, most urgent first. A run that the platform refuses holds up no other."""
    refusals: dict[Path, RefusedError] = {}
    sent: set[Path] = set()

    @contextmanager
    def unless_refused(run: SpooledRun) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            refusals[run.folder] = RefusedError(f"The platform refused run {run.folder.name}: {error}")

    def open_to_upload() -> list[SpooledRun]:
        return [run for run in spool.runs() if run.folder not in refusals]

    with closing(Transfer()) as transfer:
        while True:
            for run in open_to_upload():
                # Verification is asked after once a pass; a new file may be sealed at any time.
                if _is_unheard(run) or (not sent and run.files("verifying")):
                    with unless_refused(run):
                        _record(run, client.declare(run.header))
            waiting = [
                (run, file)
                for run in open_to_upload()
                if not _is_unheard(run)
                for file in run.files("missing")
                if run.folder / file.path not in sent
            ]
            if not waiting:
                break
            run, file = min(waiting, key=lambda pair: _urgency(pair[1]))
            sent.add(run.folder / file.path)
            with unless_refused(run):
                run_id = run.header.manifest.id
                transfer.send(run.folder / file.path, client.plan_upload(run_id, file.path).parts)
                _record(run, client.finish_upload(run_id, file.path), just_sent=file)
    if refusals:
        raise next(iter(refusals.values()))


def _urgency(file: SealedFile) -> int:
    """Signals are small and make a run reviewable, so they go before any video."""
    return 1 if file.camera else 0


def _is_unheard(run: SpooledRun) -> bool:
    return bool(run.header.manifest.stream_counts()) and run.receipt.declared != _digest(run.header)


def _digest(header: RunHeader) -> str:
    # An open run's timing is revised every few seconds, and can wait for the next sealed file.
    document = header.manifest if header.manifest.state == "open" else header
    return hashlib.sha256(document.model_dump_json().encode()).hexdigest()


def _record(run: SpooledRun, answer: RunState, just_sent: SealedFile | None = None) -> None:
    states: dict[str, FileState] = dict(answer.files)
    for file in run.files("damaged", "verifying") + ([just_sent] if just_sent else []):
        # The platform found another hash. If the fault is on our disk, sending the file again will not mend it.
        if states.get(file.path) == "missing" and sha256_of(run.folder / file.path) != file.sha256:
            logger.error("%s has changed on the disk since it was sealed. It stays in the car.", run.folder / file.path)
            states[file.path] = "damaged"
    receipt = Receipt(declared=_digest(run.header), files=states)
    if receipt != run.receipt:
        run.save_receipt(receipt)
