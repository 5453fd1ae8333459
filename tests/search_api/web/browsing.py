"""A site served on loopback, Chromium to visit it, and the things that a reader does there."""

import shutil
import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn

from search_api.app import create_app

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
UNNAMED = """() => [...document.querySelectorAll("a, button, summary, select, textarea, input:not([type=hidden])")]
    .filter(e => !(e.ariaLabel || e.labels?.length || e.textContent.trim())).map(e => e.outerHTML)"""


@contextmanager
def served(site, port=0):
    """Yields its URL."""
    server = uvicorn.Server(uvicorn.Config(create_app(site), log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", port)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            while thread.is_alive() and not (server.started and server.config.app.state.ready.is_set()):
                time.sleep(0.05)
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=20_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_QUIET.split()) as it,
    ):
        yield it


def follow(page, locator):
    with page.expect_navigation():
        locator.click()


def press(page, name, role="button"):
    follow(page, page.get_by_role(role, name=name, exact=True).first)


def search(page, text, box="textarea[name=text]"):
    page.fill(box, text)
    with page.expect_navigation():
        page.press(box, "Enter")


def menu(page, name):
    page.locator("summary", has_text=name).first.click()


def drag(page, locator, start, end):
    box = locator.bounding_box()
    for (x, y), then in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        then()


def screenshots(page, stem):
    """For a look at a page: STEM-en.png is dark, STEM-zh.png light, and STEM-phone.png at a phone's width."""
    for name, language, theme, width in (
        ("phone", "en", "light", 390),
        ("zh", "zh", "light", 1400),
        ("en", "en", "dark", 1400),
    ):
        choices = {"radkin_language": language, "radkin_theme": theme}
        origin = page.evaluate("location.origin")
        page.context.add_cookies([{"name": key, "value": value, "url": origin} for key, value in choices.items()])
        page.set_viewport_size({"width": width, "height": 850})
        page.reload()
        page.screenshot(path=f"{stem}-{name}.png", full_page=True)
