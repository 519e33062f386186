"""The car's regular call home: take the assigned model, and say how things stand."""

from vehiclelogger import __version__
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.sync.client import PlatformClient
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.news import News
from vehiclelogger.sync.protocol import Report
from vehiclelogger.sync.updater import update_model


def check_in(
    home: CarHome, identity: Identity, client: PlatformClient, spool: Spool, news: News | None = None
) -> Report:
    news = news or News(home)
    problem = ""
    try:
        update_model(home, identity, client)
    except (FleetloopError, OSError) as error:
        problem = str(error)[:1000]
    store, backlog = ModelStore(home), spool.backlog()
    model = store.current()
    report = Report(
        logger_version=__version__,
        parked=store.is_parked(),
        model_version=model.version if model else None,
        update_problem=problem,
        pending_files=backlog.files,
        pending_bytes=backlog.bytes,
        checkup=news.checkup(),
        calibration=news.calibration(),
    )
    instructions = client.report(report)
    news.was_sent(report)
    if instructions.new_token and Identity.load(home) == identity:
        identity.model_copy(update={"token": instructions.new_token}).save(home)
    wanted = instructions.resend
    for run in spool.runs():
        if run.header.manifest.id in wanted:
            run.save_receipt(run.receipt.model_copy(update={"declared": ""}))
    return report
