"""Identifies what a verdict is about: the conversation, all that the case expects, and the response.

Fingerprints are kept in users' repositories, so any change to how they are made lapses every correction.

A hash confirms a guess. Beside a redacted text it would give away a phone number to whoever tried them all, so the
fingerprint of a redacted case hashes the texts without their secrets, and says where those stood. Of the secrets it has
only the tag: 16 bits, which many guesses fit, and which a change to a secret alters 65,535 times in 65,536.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any

from offeval.checks.base import Key
from offeval.core.cases import Case
from offeval.core.expectations import Expectation

Span = tuple[int, int]

_LENGTH = 32
_TAG = 4
# The keys that say how a check is scored, and not what it expects.
_SCORING_KEYS = frozenset(("threshold", "votes", "model", "embeddingModel", "provider"))
# These put the same question: does the response mean what the reference does?
_BY_MEANING = ("adherence", "similarity")
_SCORING_KEYS_BY_MEANING = _SCORING_KEYS | {"mode", "context"}


def fingerprint_of(case: Case, response: str, secrets_in: Callable[[str], Iterable[Span]] | None = None) -> str:
    """`response` is the answer that was scored. `secrets_in` gives a text's secrets, in order and apart."""
    texts = _texts(case, response)
    if secrets_in is None:
        return _fingerprint(texts, ())
    hidden, start = [], 0
    for text in texts:
        hidden += [(start + first, start + last) for first, last in secrets_in(text)]
        start += len(text)
    return _fingerprint(texts, hidden)


def fits(fingerprint: str, case: Case, response: str) -> bool:
    """Whether it was made from these texts, with whatever redaction."""
    spans = (span.partition("-") for span in fingerprint.split(":")[1:])
    return fingerprint == _fingerprint(_texts(case, response), [(int(first), int(last)) for first, _, last in spans])


def tag_of(fingerprint: str) -> str:
    """The part that is the same with and without redaction."""
    return fingerprint[:_TAG]


def may_be_same(first: str, second: str) -> bool:
    """Of one case's fingerprints. Without its texts, two that were redacted differently have only their tags alike."""
    return first == second or (tag_of(first) == tag_of(second) and first[_LENGTH:] != second[_LENGTH:])


def hides_secrets(fingerprint: str) -> bool:
    return len(fingerprint) > _LENGTH


def _fingerprint(texts: Sequence[str], hidden: Sequence[Span]) -> str:
    lengths, whole = ",".join([str(len(text)) for text in texts]), "".join(texts)
    digest = _digest(lengths, whole)
    if not hidden:
        return digest
    ends, starts = (0, *(last for _, last in hidden)), (*(first for first, _ in hidden), len(whole))
    rest = _digest(lengths, "".join(whole[end:start] for end, start in zip(ends, starts, strict=True)))
    return digest[:_TAG] + rest[_TAG:] + "".join(f":{first}-{last}" for first, last in hidden)


def _digest(lengths: str, text: str) -> str:
    return hashlib.sha256(f"{lengths};{text}".encode(errors="surrogatepass")).hexdigest()[:_LENGTH]


def _texts(case: Case, response: str) -> list[str]:
    conversation = [text for message in case.prompt for text in (message.role, message.content)]
    expected = sorted({tuple(_flattened(expectation)) for expectation in case.expectations})
    texts = [str(len(case.prompt)), *conversation, response, *(text for each in expected for text in each)]
    # Git gives the same file other line endings on Windows.
    return [text.replace("\r\n", "\n") for text in texts]


def _flattened(value: Any) -> Iterator[str]:
    """Each text follows a word for what it is, so that no two values give the same."""
    if isinstance(value, str):
        yield from ("text", value)
    elif isinstance(value, Expectation):
        yield "meaning" if value.type in _BY_MEANING else value.type
        # Without defaults, a key that a later version adds changes nothing.
        kind: type = type(value)
        given = ((key, getattr(value, name), default) for name, key, default in _expected_fields(kind))
        yield from _flattened({key: each for key, each, default in given if each != default})
    elif isinstance(value, Mapping):
        yield f"keys {len(value)}"
        for key in sorted(value, key=str):
            yield str(key)
            yield from _flattened(value[key])
    elif isinstance(value, list | tuple):
        yield f"list {len(value)}"
        for item in value:
            yield from _flattened(item)
    elif is_dataclass(value):
        yield from _flattened([getattr(value, field.name) for field in fields(value)])
    else:
        yield from ("value", str(value))


@cache
def _expected_fields(kind: type[Expectation]) -> list[tuple[str, str, Any]]:
    """Each one's name, its key in a scenario file, which a renaming in the code leaves alone, and its default."""
    scoring = _SCORING_KEYS_BY_MEANING if kind.type in _BY_MEANING else _SCORING_KEYS
    keyed = ((field, field.metadata.get(Key, Key()).name or field.name) for field in fields(kind))
    return [
        (field.name, key, field.default if field.default_factory is MISSING else field.default_factory())
        for field, key in keyed
        if key not in scoring
    ]
