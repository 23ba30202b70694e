"""Self-contained HTML pages. A module prepares each page's figures; `templates/` and `static/` draw them."""
