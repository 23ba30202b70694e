"""Fits the weights of the starter judge's veto and screen, and writes them to offeval/checks/weights.json.

    python benchmarks/fit_weights.py SET.jsonl... [--per-label 100]

It is a logistic regression on half 0 of each set, in which every set and label weighs the same. It is fitted again
without each set, for agreement.py. The models' raw outputs stay in offeval's cache, so only the first run is slow.
"""

import argparse
import json
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
from labelled import WEIGHTS_WITHOUT, Row, sample
from sklearn.linear_model import LogisticRegression

from offeval.checks import weighing
from offeval.checks.briefing import Briefing
from offeval.checks.weighing import Evidence, Weighing, weigh
from offeval.judging.briefs import Brief
from offeval.settings import Choice, Settings
from offeval.text.relevance import recall
from offeval.toolkit.toolkit import Toolkit

JUDGE = "flan-t5-base"
Examples = list[tuple[Evidence, bool, float]]
"""Evidence, its label, and how much it counts."""


def examples(rows: list[Row], toolkit: Toolkit) -> Examples:
    """Of the rows that the weights decide, each beside its likeliest reference."""
    judge = toolkit.judge()
    assert judge is not None
    briefs = []
    for row in rows:
        reference = max(row["references"], key=lambda reference: recall(reference, row["response"]))
        briefs.append(Brief("adherence", row["response"], reference, row.get("question") or ""))
    weighed = weigh(judge, briefs, Briefing(judge, briefs).shown, toolkit, whole=True)
    labels = [row["label"] for row in rows]
    return [
        (each.evidence, label, 100 / labels.count(label))
        for brief, label in zip(briefs, labels, strict=True)
        if isinstance(each := weighed[brief], Weighing) and each.evidence
    ]


def fit(sets: list[Examples]) -> dict[str, float]:
    evidence, labels, counts = zip(*(example for own in sets for example in own), strict=True)
    model = LogisticRegression(C=1, max_iter=1000).fit(np.array(list(map(astuple, evidence))), labels, counts)
    names = [*(field.name for field in fields(Evidence)), "constant"]
    return {name: round(float(w), 3) for name, w in zip(names, [*model.coef_[0], *model.intercept_], strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--per-label", type=int, default=100)
    arguments = parser.parse_args()
    toolkit = Toolkit(Settings(judge=Choice(flag=JUDGE)), print)
    sets = {path.stem: examples(sample(path, 0, arguments.per_label), toolkit) for path in sorted(arguments.sets)}

    shipped = {"judge": JUDGE, "sets": list(sets), "weights": fit(list(sets.values()))}
    without = {name: fit([own for other, own in sets.items() if other != name]) for name in sets}
    for path, content in ((Path(weighing.__file__).with_name("weights.json"), shipped), (WEIGHTS_WITHOUT, without)):
        path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    print(shipped["weights"])


if __name__ == "__main__":
    main()
