"""Has a judge sit every exam afresh, and prints its marks in the form that the catalog keeps them.

python benchmarks/exam.py NAME|FILE.gguf [TOPIC...]
"""

import sys

from offeval.checks.adherence import check_adherence
from offeval.checks.voted import check_by_panel
from offeval.core.settings import Choice, Settings
from offeval.judges.base import judge_for
from offeval.judges.exam import sit
from offeval.judges.versions import PROMPT_VERSIONS
from offeval.models.selection import Models

TOPICS = ("adherence", "llm_grader", "correctness", "context_adherence", "instruction_adherence")


def main(name: str, *topics: str) -> None:
    models = Models(Settings(judge=Choice(flag=name), trust_judge=True, cache=False), print)
    model = models.judge()
    for topic in topics or TOPICS:
        check = check_adherence if topic == "adherence" else check_by_panel
        mark = sit(judge_for(model), topic, lambda _, tasks, check=check: check(tasks, models))
        print(f'"{topic}/{PROMPT_VERSIONS[topic]}" = {mark}', flush=True)
    print(f'gguf_sha256 = "{model.use.sha256}"')


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
