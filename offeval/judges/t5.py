"""FLAN-T5 as the judge. It follows no examiner's instructions but was trained to reason about entailment."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

from offeval.answers.statements import plain_text
from offeval.answers.values import Values
from offeval.backends.generation import Completion, Job, ModelError
from offeval.core.cases import Message
from offeval.judges.base import Judge
from offeval.judges.requests import Aspect, JudgeRequest, Part, Prompt, aspects_of, background, divide
from offeval.judges.votes import Answers, Rating, Votes, ask, count_votes, ratings_of, run_in_parts, seeds_for
from offeval.text.quantities import in_digits

MAX_EXPLANATION_TOKENS = 44
TEMPERATURE = 0.4
# In characters, for a window of 512 tokens. The model grows careless long before its window is full.
_CLAIM_SIZE = 330
_EXCERPT_SIZE = 450
_QUESTION_SIZE = 600
_WORDS_OF_A_BARE_ANSWER = 3

_ENTAILMENT = "Premise: {premise}\nHypothesis: {hypothesis}\nDoes the premise entail the hypothesis?"
_THREE_WAYS = "\nOPTIONS:\n- yes\n- it is not possible to tell\n- no"
_TWO_WAYS = "\nOPTIONS:\n- yes\n- no"
# Left to itself, T5 answers first and never reasons. It is more lenient after the first opening than after the second.
_OPENINGS = ("The premise says", "If")
_REASONING = "\nExplain your reasoning step by step first."

# T5 has no line breaks or control tokens to mark a prompt's parts, only these words, so a text may not use them.
_OWN_WORDS = {"premise": "basis", "hypothesis": "conjecture", "entail": "involve", "options:": "choices -"}
_SYMBOLS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (rf"(?i)\b(?:{'|'.join(_OWN_WORDS)})(?!s\b)", lambda match: _OWN_WORDS.get(match[0].lower(), "")),
    # The vocabulary lacks these signs.
    (r"\[\^\d{1,3}\^?\]", ""),
    (r"<(/?[A-Za-z|][^<>\n]{0,80})>", r"[\1]"),
    (r"[-=]>|[→⇒]", " to "),
    (r"<=|≤", " at most "),
    (r">=|≥", " at least "),
    (r"!=|≠", " is not "),
    (r"<", " less than "),
    (r"(?m)(?<!^)>", " more than "),
    (r"[~≈] ?(?=[$€£]?\d)", "about "),
    (r"\^", " to the power "),
    ("₹", "rupees "),
    ("¥", "yen "),
]
_CHARACTERS = str.maketrans("{}\\`´~×÷−●○▪◦", "()/''-x/-----", "\u200b\u200d\ufe0f\ufeff")


class T5Judge(Judge):
    """It is asked about one part of the texts at a time."""

    can_relax = False

    def shown(self, request: JudgeRequest) -> JudgeRequest:
        return prepared(request)

    def vote(self, requests: Sequence[JudgeRequest], votes: int) -> list[Votes | ModelError]:
        return [each if isinstance(each, ModelError) else count_votes(*each) for each in self._answers(requests, votes)]

    def rate(self, requests: Sequence[JudgeRequest]) -> list[Rating | ModelError]:
        return ratings_of(run_in_parts(self.model, requests, prompts_for, one_pass_job))

    def _answers(self, requests: Sequence[JudgeRequest], votes: int) -> list[tuple[Answers, int] | ModelError]:
        """It errs more with every part that it must approve, so it votes on the one that it doubts most.

        It also talks itself into a yes. So each vote asks twice, with reasoning and without, and needs a yes to both.
        """
        ratings = self.rate(requests)
        doubtful = [[] if isinstance(rating, ModelError) else [rating.prompt] for rating in ratings]
        reasoned = ask(self.model, doubtful, lambda prompt: vote_job(prompt, _seeds(prompt, votes)))

        def both(rating: Rating | ModelError, answers: Answers | ModelError) -> tuple[Answers, int] | ModelError:
            if isinstance(rating, ModelError):
                return rating
            if isinstance(answers, ModelError):
                return answers
            direct = replace(rating.prompt, scores=(1, 0), names=())
            answer = Completion(objection(rating.part), True, (rating.value, 1 - rating.value))
            return [*answers, (direct, [answer] * votes)], rating.parts

        return list(map(both, ratings, reasoned))


def _seeds(prompt: Prompt, votes: int) -> tuple[int, ...]:
    """Its votes on a rubric often turn on the seed. This text keeps them as they are in users' baselines."""
    text = f"(Message(role='user', content={prompt.messages[0].content!r}),)"
    return seeds_for(replace(prompt, messages=(Message("user", text),)), votes)


def legible(text: str) -> str:
    """The text as near as T5's vocabulary can write it."""
    for pattern, replacement in _SYMBOLS:
        text = re.sub(pattern, replacement, text)
    return unicodedata.normalize(
        "NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.translate(_CHARACTERS)))
    )


def prepared(request: JudgeRequest) -> JudgeRequest:
    """The request as T5 is shown it: in signs that it knows, and with equal values written alike."""
    response, reference = request.response, request.reference
    if request.check_type in ("adherence", "similarity", "context_adherence") and not request.criteria:
        response, reference = in_digits(plain_text(response)), in_digits(reference)
        response = Values("", [reference], [response]).respelt(response)
    question = request.question.strip()
    return replace(
        request,
        response=legible(response),
        reference=legible(reference),
        question=legible(question if question[-1:] in "?.!:" else f"{question}?"),
        criteria=legible(request.criteria),
    )


def prompts_for(request: JudgeRequest, window: int) -> list[Prompt]:
    piece, excerpt, asked = (size * window // 512 for size in (_CLAIM_SIZE, _EXCERPT_SIZE, _QUESTION_SIZE))
    parts = []
    for aspect in aspects_of(request):
        if aspect == "covers":
            parts += divide(request, aspect, piece, excerpt)
        elif aspect == "supported" or len(request.response) > excerpt:
            parts += divide(request, aspect, 0 if request.reference else piece, excerpt)
    if request.criteria:
        parts += [replace(part, aspect="criteria") for part in divide(request, "covers", piece, excerpt)]
    return [
        _prompt(
            replace(request, question=background(request.question, f"{part.reference} {part.response}", asked)), part
        )
        for part in parts
    ]


def objection(part: Part) -> str:
    """The explanation of a no that was given without reasoning."""
    return f'Asked directly, the judge does not accept "{part.response}"'


def one_pass_job(prompt: Prompt) -> Job:
    """One pass and no reasoning."""
    return Job(prompt.messages, choices=prompt.choices)


def vote_job(prompt: Prompt, seeds: tuple[int, ...]) -> Job:
    return Job(
        (Message("user", prompt.messages[0].content + _REASONING),),
        seeds,
        MAX_EXPLANATION_TOKENS,
        TEMPERATURE,
        openings=prompt.openings,
        cue=" The answer is",
        own_cue=r"[Aa]nswer(?: is|:)$",
        choices=prompt.choices,
    )


def _prompt(request: JudgeRequest, part: Part) -> Prompt:
    text = _wording(request, part)
    if text.endswith(_TWO_WAYS):
        return Prompt(part, (Message("user", text),), (" yes", " no"), (1, 0), _OPENINGS[1:])
    # The third choice begins "it is not possible to tell", which is no objection to a sentence of extra detail.
    choices, scores = (" yes", " no", " it"), (1, 0, float(part.aspect == "consistent"))
    if request.check_type != "adherence":
        return Prompt(part, (Message("user", text),), choices, scores, _OPENINGS[1:])
    texts = ("response", "reference") if part.aspect == "covers" else ("reference", "response")
    names = tuple(zip(("premise", "hypothesis"), texts, strict=True))
    return Prompt(part, (Message("user", text),), choices, scores, _OPENINGS, names)


def _wording(request: JudgeRequest, part: Part) -> str:
    aspect: Aspect = part.aspect
    if aspect == "criteria":
        return (
            f'Reference: "{_quoted(part.reference)}"\nResponse: "{_quoted(part.response)}"\n'
            f"Requirement: {request.criteria}\nDoes the response meet the requirement?{_TWO_WAYS}"
        )
    if request.check_type == "correctness":
        return f'Question: {request.question}\nAnswer: "{_quoted(part.response)}"\nIs this answer correct?{_TWO_WAYS}'
    if request.check_type in ("llm_grader", "instruction_adherence") and aspect == "covers":
        asked = f'Someone was asked: "{_quoted(request.question)}" They' if request.question else "Someone"
        said = f'{asked} said: "{_quoted(part.response)}"\n'
        if request.check_type == "llm_grader":
            return f"{said}Is the following true of what they said? {part.reference}{_TWO_WAYS}"
        return f"{said}Did they follow this instruction? {part.reference}{_TWO_WAYS}"
    premise, hypothesis = (part.response, part.reference) if aspect == "covers" else (part.reference, part.response)
    if _is_echo(premise, hypothesis):
        # Shown "No" twice, or "false" twice, T5 repeats the word as its verdict. So it is told that they match.
        premise, hypothesis = "The response has the same words as the reference.", "The response matches the reference."
    else:  # a bare "Paris" is no claim until it follows its question
        premise, hypothesis = (f"{request.question} {text}".strip() for text in (premise, hypothesis))
    return _ENTAILMENT.format(premise=premise, hypothesis=hypothesis) + _THREE_WAYS


def _is_echo(first: str, second: str) -> bool:
    return first.casefold() == second.casefold() and len(first.split()) <= _WORDS_OF_A_BARE_ANSWER


def _quoted(text: str) -> str:
    return re.sub('["“”]', "'", text)
