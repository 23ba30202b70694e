"""The starter judge, and the prompt that its adapter was trained on: the texts with the verifier's findings.

Each fact and statement has a label, and the judge explains by those. Its explanation is then given the user's own
words in their place, so a quotation is always exact.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from offeval.backends.generation import Adapter, Job, ModelError
from offeval.core.cases import Message
from offeval.core.statistics import chance
from offeval.judges.requests import JudgeRequest, Part, Prompt, background
from offeval.judges.t5 import T5Judge, legible
from offeval.judges.votes import Answers, Votes, count_votes, run_in_parts, seeds_for
from offeval.models.language import LanguageModel
from offeval.verifier.findings import Findings

OPENING = "The response"
CUE = " Verdict:"
CHOICES = (" yes", " no")
MAX_EXPLANATION_TOKENS = 32
TEMPERATURE = 0.5

_MARK = "§"
"""It opens each part of the prompt, and is taken out of the texts."""
_CHARACTERS_PER_TOKEN = 2.4
_MOST_FACTS, _MOST_STATEMENTS = 6, 12
_SURENESS = ((0.99, ", certainly"), (0.9, ""), (0.65, ", probably"), (0, ", perhaps"))
# A fact is often spread over several statements, so to name one would be untrue. After one sentence, it only rambles.
_OMITTED = r"(?<=F\d) in R\d+|(?<=\.) .*"
_TRAINED_WORDS = re.compile(
    r"(?:[FR]\d+|[.,:\s]|The response|fails|gives|the key fact|every key fact|starting with|in|conflicts with"
    r"|it does not fully state|goes against the reference|adds a condition or promise that the reference lacks"
    r"|no clear answer|Verdict)*+"
)
"""An explanation of these alone holds no words of the texts until they are quoted into it."""
_DOUBTS = {"contradiction": "goes against the reference", "added condition": "adds a condition", "refusal": "declines"}


class StarterJudge(T5Judge):
    """With its adapter, it votes on adherence with the findings in view."""

    uses_findings = True

    def __init__(self, model: LanguageModel, adapter: Adapter) -> None:
        super().__init__(model)
        self._adapter = adapter

    def shown(self, request: JudgeRequest) -> JudgeRequest:
        # The verifier reads for it what its own vocabulary lacks.
        return (
            replace(request, reference="", response="", question="") if _is_plain(request) else super().shown(request)
        )

    def vote(self, requests: Sequence[JudgeRequest], votes: int) -> list[Votes | ModelError]:
        def prompts(request: JudgeRequest, window: int) -> list[Prompt]:
            return [prompt_for(request.findings, window)] if request.findings else []

        trained = run_in_parts(
            self.model, requests, prompts, lambda prompt: vote_job(prompt, seeds_for(prompt, votes), self._adapter)
        )
        # `strict`, `criteria` and the other questions are beyond its training, and are put as to any T5.
        further = iter(self._answers([request for request in requests if not _is_plain(request)], votes))

        def counted(request: JudgeRequest, own: Answers | ModelError) -> Votes | ModelError:
            rest = ([], 1) if _is_plain(request) else next(further)
            if isinstance(own, ModelError):
                return own
            if isinstance(rest, ModelError):
                return rest
            is_as_trained = all(_TRAINED_WORDS.fullmatch(each.text) for _, samples in own for each in samples)
            return count_votes([*own, *rest[0]], rest[1], quotes=_is_plain(request) and is_as_trained)

        return list(map(counted, requests, trained))


def _is_plain(request: JudgeRequest) -> bool:
    return request.findings is not None and not (request.strict or request.criteria)


@dataclass(frozen=True, slots=True)
class Layout:
    text: str
    facts: dict[int, str]
    statements: dict[int, str]
    """The label of each one that is shown, by its position."""


def layout(findings: Findings, window: int, *, with_findings: bool = True) -> Layout:
    """The verifier has read everything. Of texts that do not fit, the judge sees what it found most doubtful."""
    comparison, room = findings.comparison, int(window * _CHARACTERS_PER_TOKEN)
    wanted, said = ([each.text for each in texts] for texts in (comparison.facts, comparison.statements))
    by_doubt = sorted(range(len(wanted)), key=lambda at: findings.facts[at].odds)
    facts = _chosen(wanted, by_doubt[:_MOST_FACTS], room // 3)
    doubted = sorted(range(len(said)), key=lambda at: findings.statements[at].odds)
    cited = [findings.facts[at].statement for at in by_doubt if at in facts]
    order = list(dict.fromkeys([cited[0], doubted[0], *cited, *doubted]))
    statements = _chosen(said, order[:_MOST_STATEMENTS], room // 2)
    spare = room - sum(map(len, (*facts.values(), *statements.values())))
    question = background(comparison.question, " ".join(facts.values()), spare)

    fact_labels = {at: f"F{number}" for number, at in enumerate(facts, 1)}
    statement_labels = {at: f"R{number}" for number, at in enumerate(statements, 1)}
    parts = [f"Question: {_safe(_within(question, spare))}"] if question else []
    parts += [f"{fact_labels[at]}: {_safe(text)}" for at, text in facts.items()]
    parts += [f"{statement_labels[at]}: {_safe(text)}" for at, text in statements.items()]
    if with_findings:
        parts.append(f"Findings: {' '.join(_sentences(findings, fact_labels, statement_labels))}")
    return Layout(f" {_MARK} ".join(["Grade the response R by the facts F.", *parts]), fact_labels, statement_labels)


def prompt_for(findings: Findings, window: int, *, with_findings: bool = True) -> Prompt:
    shown = layout(findings, window, with_findings=with_findings)
    # What was compared exactly is quoted as it was compared.
    compared = {fact.statement: fact.evidence for fact in findings.facts if fact.evidence and not findings.passes}
    quotes = {label: findings.facts[at].text for at, label in shown.facts.items()}
    quotes |= {label: compared.get(at, findings.statements[at].text) for at, label in shown.statements.items()}
    names = tuple((label, f'"{quote}"') for label, quote in quotes.items())
    return Prompt(Part("whole", "", ""), (Message("user", shown.text),), CHOICES, (1, 0), (OPENING,), names, _OMITTED)


def vote_job(shown: Prompt, seeds: tuple[int, ...], adapter: Adapter) -> Job:
    return Job(
        shown.messages, seeds, MAX_EXPLANATION_TOKENS, TEMPERATURE, shown.openings, CUE, f"{CUE}$", CHOICES, adapter
    )


def _chosen(texts: Sequence[str], order: Sequence[int], room: int) -> dict[int, str]:
    """The first two, and as many more as fit, in their own order."""
    chosen: dict[int, str] = {}
    longest = room // min(2, len(order))
    for at in order:
        if len(chosen) < 2 or len(texts[at]) <= room:
            chosen[at] = _within(texts[at], longest)
            room -= len(chosen[at])
    return dict(sorted(chosen.items()))


def _within(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size // 2]} ... {text[len(text) - size // 2 :]}"


def _safe(text: str) -> str:
    return re.sub(r"\s+", " ", legible(text).replace(_MARK, " section "))


def _sentences(findings: Findings, facts: dict[int, str], statements: dict[int, str]) -> Iterable[str]:
    for at, label in facts.items():
        fact = findings.facts[at]
        where = f" in {statements[fact.statement]}" if fact.evidence and fact.statement in statements else ""
        yield f"{label} {'key' if fact.key else 'aside'} {fact.status}{where}{_sureness(fact.odds)}."
    for at, label in statements.items():
        if (found := findings.statements[at]).odds < 0:
            yield f"{label} {_DOUBTS[found.doubt]}{_sureness(found.odds)}."
    yield f"{'Right' if findings.odds >= 0 else 'Wrong'}{_sureness(findings.odds)}."


def _sureness(odds: float) -> str:
    sure = chance(abs(odds))
    return next(words for least, words in _SURENESS if sure >= least)
