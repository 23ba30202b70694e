"""Says of a failure what differs, and of which kind it is. This comes after the verdict, and never changes it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from offeval import __version__
from offeval.batching import for_each_of
from offeval.checks.contradiction import search
from offeval.checks.faults import Fault, Kind, Pair, plain_fault
from offeval.judging.briefs import Brief
from offeval.results import CheckResult
from offeval.store.cache import Cache, key_of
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
# Part of a cache key: change its number when a cause would be found in more pairs.
_NO_CAUSE = f"no cause/{__version__}/2"


def with_fault(result: CheckResult, fault: Fault) -> CheckResult:
    ours, cue, judges = result.reason.partition(" Judge: ")
    reason = f"{ours} {fault.kind.capitalize()}: {fault}.{cue}{judges}"
    return replace(result, reason=reason, details={**result.details, "kind": fault.kind})


def evident_causes(scored: Sequence[tuple[Pair, float]], cache: Cache) -> list[Fault | None]:
    """For low cosines, which a right answer in other words also has: a cause is named only if the words show one.

    Most pairs show none, and the cache remembers which. A cause itself would put the texts in the cache.
    """
    keys = [key_of(_NO_CAUSE, repr(cosine), pair.reference, pair.response, pair.question) for pair, cosine in scored]
    known = cache.get(keys)
    unknown = {key: each for key, each in zip(keys, scored, strict=True) if key not in known}
    found = {key: _evident_cause(*each) for key, each in unknown.items()}
    if unexplained := [key for key, fault in found.items() if not fault]:
        cache.put(dict.fromkeys(unexplained, b""), by_a_model=False)
    return [found.get(key) for key in keys]


def _evident_cause(pair: Pair, cosine: float) -> Fault | None:
    texts = _Comparison(pair)
    return texts.evident(cosine) or texts.one_missing()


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
    """The response's words are worked out on need: most low cosines have no evident cause, and do not need them."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self._stems = {claim: content_words(claim) for claim in statements(in_digits(pair.reference))}
        self._expected: set[str] = set().union(*self._stems.values())

    @cached_property
    def said(self) -> SentenceIndex:
        return SentenceIndex(self._statements)

    @cached_property
    def claims(self) -> list[tuple[str, float]]:
        """With the share of each one's words that the response has, the least first."""
        shares = {claim: len(own & self._given) / len(own) if own else 1.0 for claim, own in self._stems.items()}
        return sorted(shares.items(), key=lambda each: each[1])

    @cached_property
    def _statements(self) -> list[str]:
        return statements(respelt(self.pair.response, self.pair.reference))

    @cached_property
    def _given(self) -> set[str]:
        return content_words(" ".join(self._statements))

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
        if fault := plain_fault(self.pair):
            return fault
        if (sentence := declining(self.pair.reference, self.pair.response)) and self.claims[0][1] < 1:
            return Fault("refusal", self.claims[0][0], sentence)
        return self.beside("off topic", self.claims[0][0]) if cosine < _UNRELATED_COSINE and self._strays() else None

    def one_missing(self) -> Fault | None:
        """Of several claims, one that has left little trace."""
        is_missing = len(self._stems) > 1 and self.claims[0][1] < _HALF
        return Fault("missing fact", self.claims[0][0]) if is_missing else None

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
        return topic.isdisjoint(self._given) and len(words(self.pair.response)) >= _WORDS_OF_A_TOPIC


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
