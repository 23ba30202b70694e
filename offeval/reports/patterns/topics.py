"""Groups failures by what their cases are about, and names each group by the words that set it apart.

This is the only part of a report that touches a model. Topics come from the vectors that scoring cached, and the
embedder loads only if those are missing and `Permissions.embed` allows it: a judged run would otherwise have no topics.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from offeval.core.files import cache_folder
from offeval.core.settings import Settings
from offeval.models.embedder import Embedder, Embedding
from offeval.models.selection import Models
from offeval.models.store import ModelStore
from offeval.reports.patterns.failures import FailedCase
from offeval.text.readability import is_foreign_script
from offeval.text.relevance import content_words, words
from offeval.vectors.clustering import cluster
from offeval.vectors.reference_index import Vectors

MAX_EMBEDDED = 500
_OPENING_CHARACTERS = 300
_ENOUGH_CACHED = 0.9
_WORDS_OF_A_SUBJECT = 5
_WORDS_IN_A_NAME = 3
_SHARE_OF_A_TOPIC = 0.2
"""Of its cases, that must have a word for it to be in the name."""
# Words of time, amount and manner, and the commonest verbs, turn up whatever the subject.
_FILLERS = frozenset(
    """above after again ago all already always another anything around available away back because before below best
    between both cannot come daily day days different does doesn don done down during each either else enough even ever
    every everything first five four get gets getting give given goes going good got happen happens help here hour hours
    however include included includes including instead isn just keep know last later least less let like long longer
    made make makes many mean means minute minutes month months more most much need needed needs never new next none not
    nothing now off often once one only onto other others otherwise out over own per please provide provided put really
    redacted same second see several since something soon sorry still such sure take takes tell thank thanks thing
    things three through time times today too twice two under unless until upon use used uses using usually very via
    want way week weeks well whether within without won year years yes yet""".split()  # noqa: SIM905
)

# One command may want a run's topics twice, for a page and for the terminal, where nothing may be cached.
_last_embedded: dict[bytes, Vectors] = {}


class NoTopicsError(Exception):
    """Says why, as the end of a sentence."""


@dataclass(frozen=True, slots=True)
class Permissions:
    read_cache: bool
    write_cache: bool
    embed: bool


def find_topics(sample: Sequence[FailedCase], may: Permissions) -> list[tuple[str, list[FailedCase]]]:
    """Each topic's name and failures, the most typical first. `sample` is in random order."""
    failures, vectors = _with_vectors(sample, may)
    groups = cluster(vectors)
    topics = []
    for group in range(groups.max() + 1):
        members = np.flatnonzero(groups == group)
        typicality = vectors[members] @ vectors[members].mean(axis=0)
        topics.append([failures[member] for member in members[np.argsort(-typicality, kind="stable")]])
    # Groups that no word tells apart are one topic. The page finds a topic's cases by its name.
    named: dict[str, list[FailedCase]] = {}
    for name, topic in zip(_names(topics), topics, strict=True):
        named.setdefault(name, []).extend(topic)
    return list(named.items())


def _subject(failure: FailedCase) -> str:
    """The text that stands for a case. Where scoring has cached a suitable one, it is that one."""
    reference, question, response = failure.reference, failure.record["question"], failure.record["response"]
    if len(reference[:_OPENING_CHARACTERS].split()) >= _WORDS_OF_A_SUBJECT:  # a name or a date says too little
        return reference
    choices = (response, reference) if failure.was_embedded else (question, response, reference)
    return next((text for text in choices if text and text.strip()), "")


def _with_vectors(sample: Sequence[FailedCase], may: Permissions) -> tuple[list[FailedCase], Vectors]:
    name = next((failure.check["model"] for failure in sample if failure.was_embedded), None)
    # Only an installed model: a report never contacts a server, whichever embedder scored the run.
    name = name if name and ModelStore().get(name) else None
    cached = Models(Settings(cache=may.read_cache and cache_folder().is_dir(), device="cpu"), lambda _: None)
    uncached = Models(Settings(cache=False, device="cpu"), lambda _: None)
    try:
        reader, writer = cached.embedder(name), (cached if may.write_cache else uncached).embedder(name)
        if reader is None or writer is None:
            raise NoTopicsError("no embedder is installed. Run `offeval models pull`")
        subjects = zip(sample, map(_subject, sample), strict=True)
        failures = [(failure, subject) for failure, subject in subjects if _is_readable(subject, reader)]
        if 2 * len(failures) < len(sample):
            raise NoTopicsError(f"most of the failures have no text that {reader.name} can read")
        vectors = _vectors([subject for _, subject in failures], reader, writer if may.embed else None)
    finally:
        cached.close()
        uncached.close()
    return [failures[index][0] for index in vectors], np.array(list(vectors.values()), np.float32)


def _is_readable(text: str, embedder: Embedder) -> bool:
    opening = text[:_OPENING_CHARACTERS]
    if opening.isascii() or not embedder.english_only:
        return bool(opening)
    return 3 * sum(map(is_foreign_script, opening)) < len(opening)


def _vectors(texts: Sequence[str], reader: Embedder, writer: Embedder | None) -> dict[int, Vectors]:
    """By index, for nearly all of the texts if they are cached, and otherwise for the openings of the first."""
    texts = [text.encode(errors="replace").decode() for text in texts]  # a lone surrogate has no key
    openings = [text[:_OPENING_CHARACTERS] for text in texts[:MAX_EMBEDDED]]
    for wanted in (texts, openings):
        keys = list(map(reader.vector_key, wanted))
        found = _last_embedded | reader.cached_vectors(keys)
        vectors = {index: found[key] for index, key in enumerate(keys) if key in found}
        if len(vectors) >= _ENOUGH_CACHED * len(wanted):
            return vectors
    if writer is None:
        raise NoTopicsError("their vectors are not cached. `offeval report` makes them")
    vectors = {index: each.vector for index, each in enumerate(writer.embed(openings)) if isinstance(each, Embedding)}
    _last_embedded.clear()
    _last_embedded.update((keys[index], vector) for index, vector in vectors.items())
    return vectors


def _names(topics: Sequence[Sequence[FailedCase]]) -> Iterator[str]:
    used = [list(chain.from_iterable(map(_telling_words, topic))) for topic in topics]
    counts, overall, total = map(Counter, used), Counter(chain.from_iterable(used)), sum(map(len, topics))
    for topic, count in zip(topics, counts, strict=True):
        # Common in this topic, and rare in the others.
        weights = {
            word: times * math.log((times / len(topic)) / ((overall[word] - times + 1) / (total - len(topic) + 4)))
            for word, times in count.items()
        }
        by_stem: dict[frozenset[str], str] = {}
        for word in sorted(weights, key=lambda word: (-weights[word], word)):
            is_telling = len(word) > 2 and word not in _FILLERS and not word.isdigit()
            # A word of one case, or of a few, names them and not their topic.
            is_shared = not by_stem or count[word] >= max(2, _SHARE_OF_A_TOPIC * len(topic))
            if is_telling and is_shared and (stem := content_words(word)):
                by_stem.setdefault(frozenset(stem), word)
            if len(by_stem) == _WORDS_IN_A_NAME:
                break
        yield ", ".join(by_stem.values()) or f"like {topic[0].record['id']}"


def _telling_words(failure: FailedCase) -> set[str]:
    texts = (failure.record["question"] or "", _subject(failure))
    return set(words(" ".join(text[:_OPENING_CHARACTERS] for text in texts)))
