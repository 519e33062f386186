"""A real browser."""

import shutil
from urllib.parse import urlsplit

import pytest

from tests.support.machine import lacking

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_LOCAL_HOSTS = ("127.0.0.1", "localhost")


def chromium_program():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch(playwright):
    # No other host's name resolves, so a stray request fails without leaving the machine.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, " + ", ".join(f"EXCLUDE {host}" for host in _LOCAL_HOSTS)
    return playwright.chromium.launch(executable_path=chromium_program(), args=[*_QUIET, rules])


@pytest.fixture(scope="module")
def chromium():
    """Not kept for the session, because Playwright runs an event loop in this thread for as long as it is up."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    if not chromium_program():
        lacking("needs chromium on PATH")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Django takes that loop for asynchronous code, and would refuse the tests' queries.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = launch(playwright)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A fresh page. The test fails on any console error, uncaught exception or request to another host."""
    faults = []

    def check_request(request):
        url = urlsplit(request.url)
        if url.scheme != "data" and url.hostname not in _LOCAL_HOSTS:
            faults.append(f"request to {request.url}")

    context = chromium.new_context(viewport={"width": 1360, "height": 900}, timezone_id="UTC")
    context.set_default_timeout(20_000)
    context.on("request", check_request)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(str(error.error)))
    yield context.new_page()
    context.close()
    assert faults == []


def log_in(page, url, username, password):
    """Open `url`, and pass the login page that stands before it."""
    page.goto(url)
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Log out").wait_for()


def assert_accessible(page):
    """No serious finding of axe on the page as it stands, in light or in dark."""
    from axe_playwright_python.sync_playwright import Axe

    # Contrast is the one rule that the scheme changes.
    for scheme, options in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        violations = Axe().run(page, options=options | {"resultTypes": ["violations"]}).response["violations"]
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        assert [(scheme, each["id"], [node["html"][:120] for node in each["nodes"][:3]]) for each in serious] == []
