"""After scoring: notes a failing response that is closer to another case's reference than to its own."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from offeval.answers.reasoning import split_reasoning
from offeval.checks.base import ReferenceCheck
from offeval.checks.similarity import Similarity
from offeval.core.batching import for_each_of
from offeval.core.cases import Case
from offeval.core.errors import SetupError
from offeval.core.expectations import Expectation
from offeval.core.results import CaseResult, CheckResult, Details
from offeval.models.embedder import Embedder
from offeval.models.readability import Readability
from offeval.models.selection import Models
from offeval.text.relevance import content_words
from offeval.vectors.reference_index import Vectors, index_path, nearest

MAX_LOOKUPS = 200
"""Failures, for each embedder."""
MAX_EMBEDDED = 2000
"""References that are embedded for these look-ups alone, because scoring did not leave their vectors at hand."""
CLOSE = 0.7
# How much closer the other reference must be. Where cosine did not decide the check, it must say more.
_MARGIN, _MARGIN_BY_COSINE = 0.15, 0.01
_FIRMER_KINDS = ("wrong value", "contradiction")
_BLOCK = 4096
_BARE_WORDS = content_words("yes no not true false answer option choice correct final")
_MAX_BARE_CHARACTERS = 60

Cases = Callable[[], Iterator[Case]]


@dataclass(frozen=True, slots=True)
class _FailedCheck:
    position: int
    result: CaseResult
    check: int
    response: str
    references: list[str]


@dataclass(slots=True)
class _References:
    """What is known for one embedder."""

    embedder: Embedder
    owners: dict[bytes, str] = field(default_factory=dict)
    """Each reference's first case, by the key of its vector: a million vectors would not fit in memory."""
    bare: set[bytes] = field(default_factory=set)
    """The keys of the references that would suit many questions."""
    misses: list[_FailedCheck] = field(default_factory=list)
    scored_by_cosine: bool = False


class _VectorsLostError(Exception):
    """The cache was cleared, or failed, during the look-ups."""


class Neighbours:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._searches: dict[Embedder, _References] = {}
        self._by_choice: dict[tuple[bool, str | None], _References | None] = {}

    def observe(self, position: int, case: Case, result: CaseResult) -> None:
        for index, (expectation, check) in enumerate(zip(case.expectations, result.checks, strict=True)):
            by_cosine = check.details.get("mode") in ("auto", "embedding")
            if (isinstance(expectation, Similarity) and not by_cosine) or not (search := self._search(expectation)):
                continue
            search.scored_by_cosine |= by_cosine
            references = _references(expectation)
            for reference in references:
                key = search.embedder.vector_key(reference)
                if key not in search.owners:
                    search.owners[key] = result.id
                    if _is_bare(reference):
                        search.bare.add(key)
            if check.status == "fail" and len(search.misses) < MAX_LOOKUPS:
                # One that was generated is only in the result.
                response = split_reasoning(case.response or result.response or "").answer
                if response.strip() and not _is_bare(response):
                    search.misses.append(_FailedCheck(position, result, index, response, references))

    def amendments(self, cases: Cases) -> dict[int, CaseResult]:
        """`cases` reads the run's cases again. That is needed only for references whose vectors are not cached."""
        amended: dict[int, CaseResult] = {}
        for search in self._searches.values():
            try:
                for miss, other, cosine in self._look_up(search, cases):
                    result = amended.get(miss.position, miss.result)
                    checks = list(result.checks)
                    checks[miss.check] = _noted(checks[miss.check], other, cosine)
                    amended[miss.position] = replace(result, checks=tuple(checks))
            except (_VectorsLostError, OSError, SetupError) as error:
                cause = error if isinstance(error, SetupError) else "the cache failed."
                self._models.notice(f"Failures were not compared with other cases' references: {cause}")
        return amended

    def _search(self, expectation: Expectation) -> _References | None:
        if not isinstance(expectation, ReferenceCheck):
            return None
        choice = (True, expectation.embedder) if isinstance(expectation, Similarity) else (False, None)
        if choice not in self._by_choice:
            try:
                embedder = self._models.embedder(choice[1]) if choice[0] else self._models.default_embedder()
            except SetupError:  # adherence is scored without one
                embedder = None
            self._by_choice[choice] = self._searches.setdefault(embedder, _References(embedder)) if embedder else None
        return self._by_choice[choice]

    def _look_up(self, search: _References, cases: Cases) -> Iterator[tuple[_FailedCheck, str, float]]:
        embedder, folder = search.embedder, search.embedder.cache.folder
        keeps_index = folder is not None and search.scored_by_cosine
        if not keeps_index and not (search.misses and len(search.owners) > 1):
            return
        keys = self._keys_with_vectors(search, cases)
        path = folder and index_path(folder, hashlib.blake2b(b"".join(keys), digest_size=16).hexdigest())
        # A resumed run may hold the notes already.
        misses = [miss for miss in search.misses if "closer_to" not in miss.result.checks[miss.check].details]
        if not keys or (not misses and (path is None or path.exists())):
            return
        queries = _embedded(embedder, [miss.response for miss in misses])
        readability = Readability(embedder, (miss.response for miss in misses))
        blocks = (_cached(embedder, block) for block in _blocks(keys))
        near = [[keys[at] for at in own if at >= 0] for own in nearest(path, len(keys), blocks, queries).tolist()]
        vectors = for_each_of(near, lambda wanted: _cached(embedder, wanted))
        for miss, query, candidates, own_vectors in zip(misses, queries, near, vectors, strict=True):
            cosines = np.array(own_vectors) @ query
            cosine, closest = min(1.0, float(cosines.max())), candidates[int(cosines.argmax())]
            if cosine >= CLOSE and closest not in search.bare and not readability.unreadable(miss.response):
                own = float((_embedded(embedder, miss.references) @ query).max())
                is_by_cosine = miss.result.checks[miss.check].type == Similarity.type
                if cosine >= own + (_MARGIN_BY_COSINE if is_by_cosine else _MARGIN):
                    yield miss, search.owners[closest], cosine

    def _keys_with_vectors(self, search: _References, cases: Cases) -> list[bytes]:
        embedder, keys = search.embedder, list(search.owners)
        lacking = {key for block in _blocks(keys) for key in set(block).difference(embedder.cached_vectors(block))}
        if lacking and search.misses:
            texts = []
            for text in (text for case in cases() for each in case.expectations for text in _references(each)):
                if (key := embedder.vector_key(text)) in lacking:
                    lacking.remove(key)
                    texts.append(text)
                    if not lacking or len(texts) == MAX_EMBEDDED:
                        break
            _embedded(embedder, texts)
            if lacking:
                compared = f"{len(keys) - len(lacking):,} of the run's {len(keys):,} references"
                self._models.notice(f"Failures were compared with {compared}, to find answers to other cases.")
        return [key for key in keys if key not in lacking] if lacking else keys


def _is_bare(text: str) -> bool:
    """A yes, a letter or a number is the answer to unrelated questions too, so a match shows no mix-up."""
    return len(text) <= _MAX_BARE_CHARACTERS and all(
        word in _BARE_WORDS or word.isdigit() or len(word) == 1 for word in content_words(text)
    )


def _blocks(keys: list[bytes]) -> Iterator[list[bytes]]:
    return (keys[start : start + _BLOCK] for start in range(0, len(keys), _BLOCK))


def _references(expectation: Expectation) -> list[str]:
    return [text for text in getattr(expectation, "references", ()) if text.strip()]


def _noted(check: CheckResult, other: str, cosine: float) -> CheckResult:
    details = Details(closer_to=other)
    if check.details.get("kind") not in _FIRMER_KINDS:
        details["kind"] = "another case's answer"
    return check.with_details(details, f"The response is closer to the reference of case {other} ({cosine:.2f}).")


def _embedded(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    vectors = embedder.vectors(texts)
    return np.array([vectors[text] for text in texts], np.float32)


def _cached(embedder: Embedder, keys: list[bytes]) -> Vectors:
    found = embedder.cached_vectors(keys)
    if len(found) < len(set(keys)):
        raise _VectorsLostError
    return np.array([found[key] for key in keys], np.float32)
