"""Says of a failure what differs, and of which kind it is. This comes after the verdict, and never changes it."""

from collections.abc import Sequence
from dataclasses import replace

from offeval.batching import for_each_of
from offeval.checks.contradiction import search
from offeval.checks.faults import Fault, Kind, Pair, plain_fault
from offeval.judging.briefs import Brief
from offeval.results import CheckResult
from offeval.text.differences import is_near_copy
from offeval.text.evasions import declining
from offeval.text.quantities import in_digits
from offeval.text.relevance import SentenceIndex, content_words, words
from offeval.text.sentences import statements
from offeval.text.values import respelt
from offeval.toolkit.encoders import Embedder, Entailment

# A few sentences are enough to name a cause, and a long text must not take minutes to explain.
_SENTENCES_READ = 3
_EXCERPT_SIZE = 300
_WORDS_OF_A_TOPIC = 4
_UNRELATED_COSINE = 0.25
_HALF = 0.5


def with_fault(result: CheckResult, fault: Fault) -> CheckResult:
    ours, cue, judges = result.reason.partition(" Judge: ")
    reason = f"{ours} {fault.kind.capitalize()}: {fault}.{cue}{judges}"
    return replace(result, reason=reason, details={**result.details, "kind": fault.kind})


def evident_cause(pair: Pair, cosine: float) -> Fault | None:
    """For a low cosine, which a right answer in other words also has: a cause is named only if the words show one."""
    texts = _Comparison(pair)
    claim, share = texts.claims[0]
    is_missing = share < _HALF and len(texts.claims) > 1
    return texts.evident(cosine) or (Fault("missing fact", claim) if is_missing else None)


def causes(briefs: Sequence[Brief], model: Entailment | None, aligner: Embedder | None) -> list[Fault]:
    """For responses that were refused credit. Without the models, words alone decide."""
    compared = [_Comparison(Pair(brief.standard, brief.response, brief.question)) for brief in briefs]
    found = [each.evident(each.cosine(aligner)) for each in compared]
    unexplained = [each for each, fault in zip(compared, found, strict=True) if not fault]
    read = iter(_read(unexplained, model, aligner) if model and aligner else map(_guess, unexplained))
    return [
        fault or next(read) or each.last_resort(brief)
        for brief, each, fault in zip(briefs, compared, found, strict=True)
    ]


class _Comparison:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.said = SentenceIndex(statements(respelt(pair.response, pair.reference)))
        self._given = content_words(" ".join(self.said.sentences))
        stems = {claim: content_words(claim) for claim in statements(in_digits(pair.reference))}
        shares = {claim: len(own & self._given) / len(own) if own else 1.0 for claim, own in stems.items()}
        self.claims = sorted(shares.items(), key=lambda each: each[1])
        """With the share of each one's words that the response has, the least first."""
        self._expected: set[str] = set().union(*stems.values())

    def beside(self, kind: Kind, claim: str) -> Fault:
        nearest, *_ = self.said.ranked(claim, self.pair.question) or [0]
        return Fault(kind, claim, self.said.sentences[nearest])

    def cosine(self, aligner: Embedder | None) -> float:
        """Of the response with its topic, where the words leave that open."""
        if aligner is None or not self._strays():
            return 0.0
        texts = [self.pair.response, f"{self.pair.question} {self.pair.reference}"]
        vectors = aligner.vectors(texts)
        return float(vectors[texts[0]] @ vectors[texts[1]])

    def evident(self, cosine: float) -> Fault | None:
        claim, share = self.claims[0]
        if fault := plain_fault(self.pair):
            return fault
        if share < 1 and (sentence := declining(self.pair.reference, self.pair.response)):
            return Fault("refusal", claim, sentence)
        return self.beside("off topic", claim) if cosine < _UNRELATED_COSINE and self._strays() else None

    def last_resort(self, brief: Brief) -> Fault:
        """Every claim seems to be there."""
        if brief.criteria:
            return Fault("unmet criteria", brief.criteria)
        if brief.strict:
            added = max(self.said.sentences, key=lambda sentence: len(content_words(sentence) - self._expected))
            return Fault("added fact", self.claims[-1][0], added)
        claim, share = self.claims[0]
        return self.beside("missing fact" if share < 1 else "contradiction", claim)

    def _strays(self) -> bool:
        topic = self._expected | content_words(self.pair.question)
        return len(words(self.pair.response)) >= _WORDS_OF_A_TOPIC and topic.isdisjoint(self._given)


def _guess(each: _Comparison) -> Fault | None:
    claim, share = each.claims[0]
    if each.pair.is_bare:
        return each.beside("wrong value", claim) if share < 1 else None
    changed = each.beside("contradiction", claim)
    return changed if is_near_copy(claim, changed.given) else Fault("missing fact", claim) if share < 1 else None


def _read(compared: Sequence[_Comparison], model: Entailment, aligner: Embedder) -> list[Fault | None]:
    stated = [each for each in compared if not each.pair.is_bare]
    faults = dict(
        zip(
            stated,
            (s.fault for s in search([e.pair for e in stated], model, aligner, judged=True, most=_SENTENCES_READ)),
            strict=True,
        )
    )
    open_ = [each for each in stated if not faults[each]]
    readings = [
        [(each.said.excerpt(claim, "", _EXCERPT_SIZE), claim) for claim, _ in each.claims[:_SENTENCES_READ]]
        for each in open_
    ]
    for each, own, relations in zip(open_, readings, for_each_of(readings, model.relate), strict=True):
        entailment, claim = min((r.entailment, claim) for r, (_, claim) in zip(relations, own, strict=True))
        faults[each] = Fault("missing fact", claim) if entailment < _HALF else None
    return [_guess(each) if each.pair.is_bare else faults[each] for each in compared]
