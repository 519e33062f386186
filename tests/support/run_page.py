"""Working the run page in a browser."""

from playwright.sync_api import expect


def open_run(page, site, run, query=""):
    page.goto(f"{site}{run.get_absolute_url()}{query}")
    loaded(page)


def loaded(page):
    expect(page.locator("#run")).to_have_attribute("aria-busy", "false")


def seek(page, seconds):
    page.locator("#scrubber").evaluate(
        "(input, time) => { input.value = time; input.dispatchEvent(new Event('input')); }", float(seconds)
    )


def cursor_s(page):
    return float(page.locator("#scrubber").input_value())


def reading(page, stream):
    """Once it is from the samples themselves."""
    return page.locator(f'[data-stream="{stream}"] b:not(.rough)')


def screen(page, camera="front"):
    return page.locator(f'.screen[data-camera="{camera}"]')
