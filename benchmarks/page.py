"""Times how long a large run's page takes to write, to open in headless Chromium, and to search.

    python benchmarks/page.py [--cases 100000] [--repeats 5]

The run is made up: each case has three explained votes, half of them fail, and one in forty is an error, so every part
of the page is full. It needs playwright, chromium on PATH and the starter embedder. Opening is timed from the start of
navigation to the first frame that shows the table.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from offeval.core.results import CaseResult, CheckResult, Vote
from offeval.history.runs import open_run
from offeval.reports.pages.run import write_run_page

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from browser import CHROMIUM, chromium
from desk_answers import desk_rows

NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"


def write_results(path: Path, cases: int) -> None:
    rows, chance = desk_rows(), random.Random(0)

    def text(sentences: int) -> str:
        return " ".join(row["response"] for row in chance.choices(rows, k=sentences))

    with path.open("w") as file:
        for number in range(cases):
            row, yes = chance.choice(rows), chance.randrange(4)
            votes = tuple(Vote(vote < yes, text(4)) for vote in range(3))
            status, score = ("error", None) if number % 40 == 0 else ("pass" if yes > 1 else "fail", yes / 3)
            check = CheckResult("adherence", status, score, text(4), "judge", 0.5, row["reference"], votes)
            result = CaseResult(f"case-{number}", "desk", row["question"], text(10), (check,), (f"tag-{number % 300}",))
            file.write(json.dumps(result.to_dict()) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if not CHROMIUM:
        sys.exit("Install chromium, on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        results, path = Path(folder, "results.jsonl"), Path(folder, "page.html")
        write_results(results, arguments.cases)
        started = time.perf_counter()
        write_run_page(path, open_run(str(results)))
        print(f"Writing: {time.perf_counter() - started:.1f} s, for a page of {path.stat().st_size / 1e6:.1f} MB")
        opening, searching = [], []
        with chromium() as browser:
            for _ in range(arguments.repeats):
                with browser.new_page() as page:
                    page.goto(path.as_uri())
                    page.wait_for_selector(".row")
                    opening.append(page.evaluate(NEXT_FRAME))
                    page.get_by_role("searchbox").fill("puncture")
                    searching.append(page.evaluate(NEXT_FRAME) - opening[-1])
    print(f"Opening: median {median(opening):.2f} s, slowest {max(opening):.2f} s")
    print(f"The first search: median {median(searching):.2f} s")


if __name__ == "__main__":
    main()
