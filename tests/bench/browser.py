"""A page in the system's Chromium that fails its test on a console error, a script error or a CSP violation."""

import contextlib
import os
from unittest import mock

from playwright.sync_api import expect, sync_playwright

from tests.bench.programs import require_program

PATIENCE_MS = 30_000

REPORT_CSP_VIOLATIONS = """
document.addEventListener("securitypolicyviolation",
    (event) => console.error(`CSP: ${event.violatedDirective} blocked ${event.blockedURI}`));
"""


@contextlib.contextmanager
def open_page():
    """Yield a page. A test that provokes an error checks `page.errors`, then clears it."""
    chromium = require_program("chromium", "On Debian: apt-get install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    # Playwright leaves an event loop marked as running, which Django takes for async code and refuses the database.
    # So it lives for one test only, and for that long Django is told that the calls are safe.
    with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="true"), sync_playwright() as playwright:
        # Django's live server takes any free port, and Chromium refuses a few of them.
        ports = "1719,1720,1723,2049,3659,4045,4190,5060,5061,6000,6566,6665,6666,6667,6668,6669,6679,6697,10080"
        browser = playwright.chromium.launch(executable_path=chromium, args=[f"--explicitly-allowed-ports={ports}"])
        page = browser.new_page(viewport={"width": 1366, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(REPORT_CSP_VIOLATIONS)
        page.errors = []

        def note_console_error(message):
            # htmx logs these when newer typing replaces a request. A request that fails logs another error too.
            if message.type == "error" and not message.text.startswith(("htmx:sendAbort", "htmx:afterRequest")):
                page.errors.append(f"{message.text} ({message.location['url']})")

        page.on("console", note_console_error)
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        try:
            yield page
        finally:
            browser.close()
    assert page.errors == []
