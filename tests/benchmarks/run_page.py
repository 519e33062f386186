"""How soon the page of a one-hour run shows its first frame and its plots, against the limit of a second."""

import statistics
from dataclasses import replace

from tests.benchmarks import NotRunError, Result

LIMIT_MS = 1000
HOUR_S, LOOP_S, SIZE = 3600, 10, (640, 320)
VISITS = 7

# From the start of the navigation to the paint that has both: its time is known in the frame after.
STOPWATCH = """window.shown = new Promise((resolve) => {
  (function look() {
    const hasBoth = document.querySelector("video.showing")?.readyState >= 2 && document.querySelector(".plot canvas");
    requestAnimationFrame(hasBoth ? () => resolve(performance.now()) : look);
  })();
})"""


def record_an_hour(scratch):
    """Some seconds of the simulated car over and over: video at 20 Hz, raw CAN, steering at 100 Hz, GPS at 10 Hz."""
    from vehiclelogger.canbus.frames import CanFrames
    from vehiclelogger.runs.messages import EncodedPicture, Fix
    from vehiclelogger.runs.writer import RunWriter
    from vehiclelogger.sim import Pinhole, record_drive
    from vehiclelogger.units import NS_PER_S

    loop = record_drive(scratch / "loop", seed=1, seconds=LOOP_S, camera=Pinhole(SIZE))
    frames = CanFrames.join(list(loop.can()))
    seconds = [frames[frames.time_ns // NS_PER_S == second] for second in range(LOOP_S)]
    messages = sorted([*loop.gps(), *loop.encoded_pictures()], key=lambda message: message.time_ns)
    dbcs = {file.path: loop.locate(file).read_bytes() for file in loop.files("dbc")}
    with RunWriter(scratch / "hour", loop.header, dbcs) as writer:
        for second in range(HOUR_S):
            repeat, within = divmod(second, LOOP_S)
            shift_ns = loop.timing.origin_ns + repeat * LOOP_S * NS_PER_S
            times_ns = seconds[within].time_ns + shift_ns
            writer.write(replace(seconds[within], time_ns=times_ns, stamp_ns=times_ns))
            for message in (each for each in messages if each.time_ns // NS_PER_S == within):
                now = message.time_ns + shift_ns
                if isinstance(message, EncodedPicture):
                    writer.write(replace(message, time_ns=now, stamp_ns=now))
                else:
                    driven_s = (now - loop.timing.origin_ns) / NS_PER_S
                    writer.write(Fix(message.clock, now, None, 48 + driven_s * 1.3e-4, message.longitude_deg))
    return scratch / "hour", loop.manifest.id


def visit(browser, login, url):
    """With an empty cache."""
    with browser.new_context(storage_state=login, viewport={"width": 1360, "height": 900}) as context:
        context.add_init_script(STOPWATCH)
        page = context.new_page()
        page.goto(url, wait_until="commit")
        return page.evaluate("window.shown")


def plotting_ms(page, url, signal):
    """From picking a DBC signal until the whole hour of it is drawn."""
    page.goto(url)
    page.wait_for_selector("#run[aria-busy=false] #plots[aria-busy=false]")
    page.get_by_role("button", name="Add a signal").click()
    page.get_by_label(signal).check()
    start_ms = page.evaluate("performance.now()")
    page.wait_for_selector("#plots[aria-busy=false]")
    return page.evaluate("performance.now()") - start_ms


def measure(site, username, password, run_id):
    from playwright.sync_api import sync_playwright

    from tests.support.browser import launch, log_in

    url = f"{site}/runs/{run_id}/"
    with sync_playwright() as playwright, launch(playwright) as browser:
        page = browser.new_page()
        log_in(page, site, username, password)
        login = page.context.storage_state()
        times_ms = [visit(browser, login, f"{url}?t={number * HOUR_S // VISITS}") for number in range(VISITS)]
        details = {"each_ms": [round(each) for each in times_ms]}
        details["dbc_signal_ms"] = round(plotting_ms(page, url, "STEERING.COUNTER"))
    return Result(statistics.median(times_ms), LIMIT_MS, "ms", False, 1, details)


def run_page(scratch):
    from tests.support.browser import chromium_program
    from tests.support.platform import Platform

    if not chromium_program():
        raise NotRunError("it needs chromium on PATH")
    folder, run_id = record_an_hour(scratch)
    with Platform(scratch / "home").serving() as platform:
        platform("import", folder)
        return measure(platform.url, "admin", platform.told("password"), run_id)


BENCHMARKS = {"run-page": run_page}
