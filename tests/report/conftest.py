import shutil

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Opens HTML in an offline browser. The page's `faults` are its errors, and its requests for anything else."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    def visit(text, ready="body[data-drawn]", width=1100):
        (path := tmp_path_factory.mktemp("page") / "page.html").write_text(text, encoding="utf-8")
        page, own = browser.new_page(offline=True, viewport={"width": width, "height": 900}), path.as_uri()
        page.faults = faults = []
        page.on("console", lambda message: faults.extend([message.text] * (message.type == "error")))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("popup", lambda popup: faults.append(popup.url))
        page.on("request", lambda sent: faults.extend([sent.url] * (not sent.url.startswith(("data:", "blob:", own)))))
        page.goto(own)
        page.wait_for_selector(ready, state="attached", timeout=120_000)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*QUIET, "--enable-unsafe-swiftshader"]
        )
        yield visit
