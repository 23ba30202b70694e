"""Has a judge sit every exam afresh, and prints its marks in the form that the catalog keeps them.

python benchmarks/exam.py NAME|FILE.gguf [TOPIC...]
"""

import sys

from offeval.checks.exam import sit
from offeval.checks.panel import check_by_panel
from offeval.checks.versions import PROMPT_VERSIONS
from offeval.settings import Choice, Settings
from offeval.toolkit.toolkit import Toolkit

TOPICS = ("adherence", "llm_grader", "correctness", "context_adherence", "instruction_adherence")


def main(judge: str, *topics: str) -> None:
    toolkit = Toolkit(Settings(judge=Choice(flag=judge), trust_judge=True, cache=False), print)
    for topic in topics or TOPICS:
        mark = sit(topic, lambda tasks: check_by_panel(tasks, toolkit))
        print(f'"{topic}/{PROMPT_VERSIONS[topic]}" = {mark}', flush=True)
    print(f'gguf_sha256 = "{toolkit.models_used()[0].sha256}"')


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
