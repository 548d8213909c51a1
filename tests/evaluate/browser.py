import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

PHONE = {"width": 390, "height": 800}


@contextmanager
def opened(path):
    """Yields the page in the system's Chromium, at a desktop's width."""
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("TTS_CORE_NEED_CHROMIUM")
        pytest.skip("Chromium is not installed")
    arguments = ["--autoplay-policy=no-user-gesture-required"]
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=arguments) as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(path.as_uri(), timeout=120_000)
        yield page


def playing_after_starting_all(players):
    start = "for (const each of all) { each.loop = true; await each.play(); }"
    return players.evaluate_all(f"async all => {{ {start} return all.map(each => !each.paused); }}")


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    return page.locator("html, section, article").evaluate_all("all => all.every(x => x.scrollWidth <= x.clientWidth)")
