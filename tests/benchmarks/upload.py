import hashlib
import os
import shutil
from functools import partial
from unittest.mock import patch

from tests.benchmarks import Result, best_seconds

FILES, FILE_BYTES, ROUNDS = 16, 62_500_000, 2


def upload(scratch):
    """1 GB in files the size of a minute of good video, to the local Garage.

    The platform's workers are paused meanwhile: verifying is another machine's work, and the baseline has none.
    """
    import psutil

    from fleet.home import PlatformHome
    from fleet.stack.discovery import announced
    from pipelines.store import Store
    from tests.support.platform import Platform
    from vehiclelogger.recording.spool import Spool
    from vehiclelogger.runs.header import RunHeader
    from vehiclelogger.runs.manifest import Manifest, SealedFile, segment_path
    from vehiclelogger.runs.timing import Timing
    from vehiclelogger.sync.catchup import catch_up
    from vehiclelogger.sync.identity import Identity
    from vehiclelogger.sync.policy import LinkPolicy
    from vehiclelogger.sync.upload import Uploader

    def spooled(spool):
        manifest, files = Manifest(state="closed"), []
        for number in range(FILES):
            content, name = os.urandom(FILE_BYTES), segment_path(number, "camera-front")
            path = spool.folder_for(manifest.id) / name
            path.parent.mkdir(parents=True)
            path.write_bytes(content)
            sha256 = hashlib.sha256(content).hexdigest()
            files.append(SealedFile(path=name, sha256=sha256, size=FILE_BYTES, streams={"camera/front": 1}))
        RunHeader(manifest=manifest.with_files(*files), timing=Timing(origin_ns=0)).save(spool.folder_for(manifest.id))
        os.sync()
        return sorted(spool.folder_for(manifest.id).rglob("*.mcap"))

    def with_boto3(paths):
        for path in paths:
            s3.upload_file(str(path), store.bucket, f"plain/{path.parent.name}")

    with Platform(scratch / "platform").serving() as platform:
        home = platform.enrol("van", scratch / "van").home
        spool, identity = Spool(home.spool), Identity.require(home)
        with patch.dict(os.environ, announced(PlatformHome(scratch / "platform/platform"))):
            store = Store.from_environment()
        s3 = store.client()
        workers = [child for child in psutil.Process().children(recursive=True) if "worker@%h" in child.cmdline()]
        ours, baseline = [], []
        for _ in range(ROUNDS):
            for worker in workers:
                worker.suspend()
            try:
                # Garage stores equal blocks once, so each side gets bytes that it has not seen.
                paths = spooled(Spool(scratch / "plain"))
                baseline.append(best_seconds(partial(with_boto3, paths), 1))
                spooled(spool)
                with identity.client() as client:
                    ours.append(best_seconds(partial(Uploader(spool, LinkPolicy(home)).run_pass, client), 1))
            finally:
                for worker in workers:
                    worker.resume()
            catch_up(home, lambda *_: None)
            assert [len(run.files("confirmed")) for run in spool.runs()] == [FILES]
            for folder in (*spool.folder.iterdir(), scratch / "plain"):
                shutil.rmtree(folder)
    megabytes = FILES * FILE_BYTES / 1e6
    return Result(megabytes / min(ours), megabytes / min(baseline), "MB/s", higher_is_better=True, target=0.9)


BENCHMARKS = {"upload": upload}
