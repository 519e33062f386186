"""Looks through sealed files for what the rules are after, and puts the clips into the spool.

It works in small steps and saves its progress after each. A step that a crash cut short is done again, to the same
result: a clip's id comes from its source and its time.
"""

import logging
import shutil
from collections.abc import Callable, Sequence
from uuid import uuid5

from vehiclelogger.capture.progress import Progress, RunProgress, Usage, Window, merged
from vehiclelogger.capture.rules import Rule, parse_rules
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sync
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool, SpooledRun
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import DBC_TRACK, SIGNALS_TRACK, SealedFile
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)


class Cutter:
    def __init__(self, home: CarHome, spool: Spool, make_room: Callable[[], bool]) -> None:
        self._make_room = make_room
        self._spool, self._rules_path, self._progress_path = spool, home.capture_rules, home.root / "capture.json"
        # On the spool's disk, so that a clip appears there whole, by one rename.
        self._workshop = spool.folder / ".cutting"

    def has_work(self) -> bool:
        rules, progress = self._rules(), self._load()
        if not rules or progress is None:
            return bool(rules) or self._progress_path.exists()
        return any(
            own.files_seen < len(_signals(run)) or _ripe(run, own, rules)
            for run in self._sources()
            for own in [progress.runs.get(run.header.manifest.id) or RunProgress()]
        )

    def cut(self) -> None:
        """Do all that the files sealed so far allow."""
        if not (rules := self._rules()):
            self._progress_path.unlink(missing_ok=True)
            return
        runs = self._sources()
        progress = self._load() or self._begin(runs)
        progress.runs = {run_id: own for run_id, own in progress.runs.items() if self._spool.has_run(run_id)}
        progress.usage = {rule.name: progress.usage.get(rule.name, Usage()) for rule in rules}
        for run in runs:
            own = progress.runs.setdefault(run.header.manifest.id, RunProgress())
            while (ripe := _ripe(run, own, rules)) or own.files_seen < len(_signals(run)):
                if ripe:
                    self._cut(run, own.windows.pop(0), rules, progress)
                else:
                    _look(run, own, rules, progress)
                save_document(progress, self._progress_path)

    def _rules(self) -> tuple[Rule, ...]:
        try:
            return parse_rules(self._rules_path.read_bytes())
        except (OSError, FleetloopError):  # The next check-in writes a damaged file afresh.
            return ()

    def _sources(self) -> list[SpooledRun]:
        return [run for run in self._spool.runs() if not run.header.manifest.capture]

    def _load(self) -> Progress | None:
        try:
            return load_document(Progress, self._progress_path)
        except FleetloopError:
            return None

    def _begin(self, runs: Sequence[SpooledRun]) -> Progress:
        """A car's first rules pass over what has all gone home already."""
        sent = (run for run in runs if not run.files("missing"))
        progress = Progress(runs={run.header.manifest.id: RunProgress(files_seen=len(_signals(run))) for run in sent})
        save_document(progress, self._progress_path)
        return progress

    def _cut(self, run: SpooledRun, window: Window, rules: Sequence[Rule], progress: Progress) -> None:
        from vehiclelogger.capture.clips import clip_header, copy_files  # A car without rules never loads these.

        if not self._make_room():
            raise FleetloopError("The disk is full. Upload the waiting video, or free some room.")
        clip_id = uuid5(run.header.manifest.id, f"{window.start_ns} {window.end_ns}")
        shutil.rmtree(self._workshop, ignore_errors=True)
        try:
            files = copy_files(run.reader(), window.start_ns, window.end_ns, self._workshop)
        except (OSError, FleetloopError) as error:
            logger.error("A clip of %s cannot be cut: %s", run.folder, error)
            files = []
        size = sum(file.size for file in files)
        # A moment that another rule wanted as well is no longer a random one.
        asking = sorted(
            (rule for rule in rules if rule.name in window.rules), key=lambda rule: rule.trigger == "random"
        )
        paying = (rule for rule in asking if progress.usage[rule.name].charge(rule, size, progress.driven_ns))
        if files and (rule := next(paying, None)) and not self._spool.has_run(clip_id):
            clip_header(run.header, clip_id, rule.name, files).save(self._workshop)
            self._workshop.rename(self._spool.folder_for(clip_id))
            sync(self._spool.folder)
        shutil.rmtree(self._workshop, ignore_errors=True)


def _signals(run: SpooledRun) -> list[SealedFile]:
    return [file for file in run.header.manifest.files if file.track == SIGNALS_TRACK]


def _look(run: SpooledRun, own: RunProgress, rules: Sequence[Rule], progress: Progress) -> None:
    """Add the windows that the run's next file of signals calls for."""
    from vehiclelogger.capture.moments import find, spaced

    file = _signals(run)[own.files_seen]
    stretch = run.reader([file, *(dbc for dbc in run.header.manifest.files if dbc.track == DBC_TRACK)])
    to_driven_ns = progress.driven_ns - (file.start_ns - run.header.timing.origin_ns)
    for rule in rules if run.has(file) else ():
        try:
            moments = find(rule, stretch)
        except (OSError, FleetloopError) as error:
            logger.warning("The capture rule %s passes over %s: %s", rule.name, run.folder / file.path, error)
            continue
        usage, apart_ns = progress.usage[rule.name], _ns(rule.apart_s)
        not_before_ns = 0 if usage.last_moment_ns is None else usage.last_moment_ns + apart_ns - to_driven_ns
        for time_ns in spaced(moments, apart_ns, not_before_ns):
            usage.last_moment_ns = time_ns + to_driven_ns
            start_ns, end_ns = time_ns - _ns(rule.before_s), time_ns + _ns(rule.after_s)
            own.windows.append(Window(start_ns=start_ns, end_ns=end_ns, rules=frozenset([rule.name])))
    own.windows = merged(own.windows)
    own.files_seen += 1
    progress.driven_ns += file.end_ns - file.start_ns


def _ripe(run: SpooledRun, own: RunProgress, rules: Sequence[Rule]) -> bool:
    """Whether the first window's video is sealed, and no moment still to come could be merged with it."""
    if not own.windows:
        return False
    manifest, signals = run.header.manifest, _signals(run)
    has_ended = manifest.state != "open"
    if has_ended and own.files_seen >= len(signals):
        return True
    end_ns = run.header.timing.origin_ns + own.windows[0].end_ns
    filmed = {file.camera for file in (*manifest.files, *manifest.withheld) if file.end_ns >= end_ns}
    is_final = signals[own.files_seen - 1].end_ns > end_ns + _ns(max(rule.before_s for rule in rules))
    return is_final and (has_ended or filmed >= manifest.cameras.keys())


def _ns(seconds: float) -> int:
    return round(seconds * NS_PER_S)
