"""Self-contained HTML pages. A module prepares each page's figures; `templates/` and `static/` draw them."""

from offeval.calibrate.page import write_calibration_page
from offeval.compare.page import write_comparison_page
from offeval.reports.pages.run import write_run_page

__all__ = ["write_calibration_page", "write_comparison_page", "write_run_page"]
