"""Gives a judge every exam afresh, and prints its marks in the form that the catalog keeps them.

python benchmarks/exam.py NAME|FILE.gguf [CHECK...]
"""

import sys

from offeval.checks.voted import sit_exam
from offeval.core.settings import Choice, Settings
from offeval.judges.exam import exam_name
from offeval.judges.registry import judge_for
from offeval.models.selection import Models

CHECK_TYPES = ("adherence", "llm_grader", "correctness", "context_adherence", "instruction_adherence")


def main(name: str, *check_types: str) -> None:
    models = Models(Settings(judge=Choice(flag=name), trust_judge=True, cache=False), print)
    model = models.judge()
    for check_type in check_types or CHECK_TYPES:
        print(f'"{exam_name(check_type)}" = {sit_exam(judge_for(model), check_type, models)}', flush=True)
    print(f'gguf_sha256 = "{model.use.sha256}"')


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
