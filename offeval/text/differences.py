"""How a response's words differ from its reference's."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from offeval.text.relevance import content_words, words

_WORDS_OF_A_SENTENCE = 6
_NEAR_COPY_OVERLAP = 0.7
_NEAR_COPY_LENGTH = 0.75
_ALIKE = 0.6
_WORDS_FROM_THE_REFERENCE = 0.7


def is_near_copy(reference: str, response: str) -> bool:
    """Nearly the same words, about as many, but not the same text: shared words are then no sign of shared meaning."""
    ours, theirs = words(reference), words(response)
    shorter, longer = sorted((len(ours), len(theirs)))
    if shorter < _WORDS_OF_A_SENTENCE or shorter < _NEAR_COPY_LENGTH * longer or " ".join(ours) in " ".join(theirs):
        return False
    return 2 * (Counter(ours) & Counter(theirs)).total() >= _NEAR_COPY_OVERLAP * (shorter + longer)


def differing(claim: str, sentence: str) -> tuple[str, str]:
    """Of two sentences that are much alike, the stretch that differs, with a word on each side. Otherwise both."""
    ours, theirs = claim.split(), sentence.split()
    matcher = SequenceMatcher(None, [tuple(words(w)) for w in ours], [tuple(words(w)) for w in theirs], autojunk=False)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    if not changes or max(len(ours), len(theirs)) <= _WORDS_OF_A_SENTENCE or matcher.ratio() < _ALIKE:
        return claim, sentence
    (_, our_start, _, their_start, _), (_, _, our_end, _, their_end) = changes[0], changes[-1]
    return (
        " ".join(ours[max(0, our_start - 1) : our_end + 1]),
        " ".join(theirs[max(0, their_start - 1) : their_end + 1]),
    )


def left_out(claims: Sequence[str], said: Sequence[str]) -> str | None:
    """A claim of which there is no trace, in a response that otherwise only repeats the reference."""
    stems = [content_words(claim) for claim in claims]
    holders = Counter(stem for own in stems for stem in own)
    given = content_words(" ".join(said))
    if len(said) >= len(claims) or len(given & holders.keys()) < _WORDS_FROM_THE_REFERENCE * max(1, len(given)):
        return None
    for claim, own in zip(claims, stems, strict=True):
        distinctive = {stem for stem in own if holders[stem] == 1}
        is_fact = len(own) > 1 and not claim.endswith(("!", "?"))
        if is_fact and distinctive and distinctive.isdisjoint(given):
            return claim
    return None
