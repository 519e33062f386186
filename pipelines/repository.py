"""The git and DVC repository whose commits are dataset versions. All of it lies in the object store.

A commit is stored as a git bundle that holds its whole history, under the commit's own name. Nothing is ever
overwritten, so writers need no lock; which commit is a dataset's newest is for the caller to remember.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import yaml
from botocore.exceptions import ClientError

from pipelines import outputs
from pipelines.datasets.files import PULLED_FOLDERS
from pipelines.datasets.version import DATASET_FILE, DatasetVersion
from pipelines.params import Params
from pipelines.store import Store
from vehiclelogger.errors import FleetloopError

BRANCH = "main"

_DVC_CONFIG = """\
[core]
    remote = store
    analytics = false
    check_update = false
['remote "store"']
    url = s3://{bucket}/datasets/dvc
"""


def history_key(commit: str) -> str:
    return f"datasets/git/{commit}.bundle"


@dataclass(frozen=True)
class Checkout:
    """One job's working copy, in an empty folder that it may fill and the caller removes."""

    scratch: Path
    store: Store

    @property
    def folder(self) -> Path:
        return self.scratch / "checkout"

    def open(self, parent: str | None) -> None:
        """Check out `parent`, or begin a history."""
        self.folder.mkdir()
        self._git("init", f"--initial-branch={BRANCH}", "--template=")
        if parent:
            bundle = self.scratch / "parent.bundle"
            try:
                self.store.client().download_file(self.store.bucket, history_key(parent), str(bundle))
            except ClientError as error:
                if error.response["Error"]["Code"] not in ("404", "NoSuchKey"):
                    raise
                raise FleetloopError(
                    f"The dataset's history, {history_key(parent)}, is not in the bucket. Restore it from a backup."
                ) from error
            self._git("pull", "--ff-only", str(bundle), BRANCH)

    def write(self, version: DatasetVersion, params: Params) -> None:
        """Lay out all that `dvc repro` needs. Writing DVC's two files here saves starting `dvc init`."""
        # Nothing of the parent's stays: its results are not this version's, and its lock knows nothing of the code.
        self._git("rm", "-r", "--quiet", "--ignore-unmatch", ".")
        ignored = (*outputs.UNVERSIONED, outputs.PREPARED, outputs.WEIGHTS, outputs.BUNDLE, *PULLED_FOLDERS)
        files: dict[str | Path, str] = {
            DATASET_FILE: version.model_dump_json(indent=1) + "\n",
            outputs.PARAMS_FILE: params.to_yaml(),
            outputs.PIPELINE_FILE: outputs.PIPELINE_SOURCE.read_text(),
            ".gitignore": "".join(f"/{path}\n" for path in ignored),
            ".dvc/config": _DVC_CONFIG.format(bucket=self.store.bucket),
            ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
        }
        (self.folder / ".dvc").mkdir(exist_ok=True)
        for name, text in files.items():
            (self.folder / name).write_text(text, encoding="utf-8")

    def only_evaluate(self) -> None:
        """Cut the pipeline down to its gate, for a bundle that was made elsewhere."""
        path = self.folder / outputs.PIPELINE_FILE
        gate = yaml.safe_load(path.read_bytes())["stages"]["evaluate"]
        path.write_text(yaml.safe_dump({"stages": {"evaluate": gate}}, sort_keys=False))

    def commit(self, message: str) -> str:
        """Commit what `dvc repro` left and store the history. Returns the commit."""
        self._git("add", "--all")
        self._git("commit", "--allow-empty", "--message", message)
        commit = self._git("rev-parse", "HEAD")
        bundle = self.scratch / "history.bundle"
        self._git("bundle", "create", str(bundle), "HEAD", BRANCH)
        self.store.client().upload_file(str(bundle), self.store.bucket, history_key(commit))
        return commit

    def environment(self) -> dict[str, str]:
        """For git, DVC and the stages: the store's address and keys, and none of the user's own configuration."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "DVC_"))}
        identity = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", "Fleetloop"), ("EMAIL", "fleetloop@localhost"))
        }
        endpoint = {"AWS_ENDPOINT_URL_S3": self.store.endpoint_url} if self.store.endpoint_url else {}
        return {
            **inherited,
            **identity,
            **endpoint,
            **self.store.environment(),
            # The stages call `python`, which must be the one that has Fleetloop installed.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            "SHELL": "/bin/sh",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "DVC_NO_ANALYTICS": "1",
            "DVC_GLOBAL_CONFIG_DIR": str(self.scratch / "dvc"),
            "DVC_SYSTEM_CONFIG_DIR": str(self.scratch / "dvc"),
            "DVC_SITE_CACHE_DIR": str(self.scratch / "dvc"),
            "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
            "AWS_RESPONSE_CHECKSUM_VALIDATION": "when_required",
        }

    def _git(self, *arguments: str) -> str:
        # git reads the user's ignore and attributes files even when it is told to read no configuration.
        isolated = ("core.excludesFile=", "core.attributesFile=", "maintenance.auto=false")
        command = ["git", *(word for setting in isolated for word in ("-c", setting)), *arguments]
        try:
            done = subprocess.run(command, cwd=self.folder, env=self.environment(), capture_output=True, text=True)
        except FileNotFoundError as error:
            raise FleetloopError("Training needs git, which is not on the worker's PATH. Install git.") from error
        if done.returncode:
            raise OSError(f"git {arguments[0]} failed: {' '.join(done.stderr.split())}")
        return done.stdout.strip()


def dvc(*arguments: str) -> list[str]:
    """A DVC command, to run in a checkout's folder and environment."""
    return [sys.executable, "-m", "dvc", *arguments]


def code_version() -> str:
    """Fleetloop's release, and its commit when it runs from a git checkout or was installed from one."""
    installed = metadata.distribution("fleetloop")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id", "")[:12]
    if (source := Path(__file__).parents[1]).joinpath(".git").exists():
        describe = ["git", "describe", "--always", "--abbrev=12", "--dirty", "--exclude=*"]
        commit = subprocess.run(describe, cwd=source, capture_output=True, text=True).stdout.strip()
    return f"{installed.version}+{commit}" if commit else installed.version
