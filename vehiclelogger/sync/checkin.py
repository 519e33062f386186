"""The car's regular call home: say how things stand, and take what the platform has signed."""

import math

from vehiclelogger import __version__
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import Lock, make_folder
from vehiclelogger.group_profile import changed_ns
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.sync.client import PlatformClient
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.news import News, one_line
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.sync.protocol import Instructions, Report
from vehiclelogger.sync.settings import take_settings
from vehiclelogger.sync.trust import Orders, Trust
from vehiclelogger.sync.updater import Progress, Updater, described


class CheckIn:
    """With nothing new it is one small request."""

    def __init__(self, home: CarHome, spool: Spool, *, download_slice_s: float = math.inf) -> None:
        self._home, self._spool, self._store = home, spool, ModelStore(home)
        self._news, self._updater = News(home), Updater(home, slice_s=download_slice_s)
        self._progress, self._settings_problem = Progress(), ""
        self._settings_seen: object = None

    def __call__(self, identity: Identity, client: PlatformClient) -> Report:
        before = self._report(Trust(self._home, identity).version)
        instructions = self._send(before, identity, client)
        make_folder(self._home.trust)
        with Lock(self._home.trust):
            trust = Trust(self._home, identity)
            try:
                orders = trust.orders(client, instructions.metadata_version)
                self._take_settings(orders)
                self._progress = self._updater.update(orders, client)
            except (FleetloopError, OSError) as error:
                self._progress = Progress(problem=str(error))
        after = self._report(trust.version)
        if after.standing != before.standing:
            self._send(after, identity, client)
        return after

    def _take_settings(self, orders: Orders) -> None:
        # Checking them may mean parsing a DBC, which is too much for every few seconds.
        home = self._home
        seen = orders.version, *map(changed_ns, (home.profile, home.actuation, home.group_profile, home.capture_rules))
        if seen != self._settings_seen:
            self._settings_problem, self._settings_seen = take_settings(home, orders), seen

    def _report(self, metadata_version: int) -> Report:
        model, backlog = self._store.current(), self._spool.backlog()
        return Report(
            logger_version=__version__,
            parked=self._store.is_parked(),
            model_version=model.version if model else None,
            lineup=described(self._store.assigned()),
            metadata_version=metadata_version,
            update_problem=one_line(self._progress.problem),
            refused_version=self._progress.refused_version,
            downloaded=self._progress.downloaded,
            settings_problem=one_line(self._settings_problem),
            pending_files=backlog.files,
            pending_bytes=backlog.bytes,
            checkup=self._news.checkup(),
            calibration=self._news.calibration(),
        )

    def _send(self, report: Report, identity: Identity, client: PlatformClient) -> Instructions:
        instructions = client.report(report)
        self._news.was_sent(report)
        # The car may have been enrolled anew meanwhile.
        if instructions.new_token and Identity.load(self._home) == identity:
            identity.model_copy(update={"token": instructions.new_token}).save(self._home)
        LinkPolicy(self._home).want_video(instructions.video_wanted)
        for run in self._spool.runs():
            if run.header.manifest.id in instructions.resend:
                run.save_receipt(run.receipt.model_copy(update={"declared": ""}))
        return instructions


def check_in(home: CarHome, identity: Identity, client: PlatformClient, spool: Spool) -> Report:
    """Once, and to the end of any download."""
    return CheckIn(home, spool)(identity, client)
