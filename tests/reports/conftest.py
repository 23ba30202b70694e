"""Every test of a page also fails on a request, or on anything in the console."""

import pytest
from browser import CHROMIUM, chromium


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("install chromium, on PATH, to test the pages")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    complaints, opened = [], []
    with browser.new_context() as context:

        def open_page(path, link=""):
            page = context.new_page()
            page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", lambda error: complaints.append(error))
            page.goto(path.as_uri() + link)
            opened.append(page)
            return page

        yield open_page
        assert all(page.evaluate("window.ran") is None for page in opened)
    assert complaints == []
