"""Writes the page of some results, and works its table."""

from offeval.history.runs import Run
from offeval.reports.pages.run import write_run_page


def page_of(results, folder):
    records = [result.to_dict() for result in results]
    write_run_page(folder / "page.html", Run("run", folder, None, lambda: iter(records)))
    return folder / "page.html"


def ids(page):
    return page.locator(".row .id").all_text_contents()


def choose(page, state):
    page.locator(f".states label:has([value='{state}'])").click()
