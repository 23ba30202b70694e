import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from offeval.answers.facts import Comparison, Fact
from offeval.answers.statements import Statement
from offeval.verifier.passes import passes

WORDS = [f"w{number}" for number in range(3000)]
VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", "Question", "Answer", ":", ".", *WORDS]
TOKENIZER = Tokenizer(models.WordLevel({word: at for at, word in enumerate(VOCABULARY)}, "[UNK]"))
TOKENIZER.pre_tokenizer = pre_tokenizers.Whitespace()
LENGTHS = st.lists(st.integers(1, 40), min_size=1, max_size=12)


def laid_out(question, facts, said, window):
    statements = tuple(Statement(text, text, 0) for text in said)
    return passes(Comparison(question, tuple(Fact(text, text) for text in facts), statements), TOKENIZER, window)


@given(LENGTHS | st.just([]), LENGTHS, LENGTHS, LENGTHS | st.just([]), st.sampled_from([40, 128, 512]))
def test_every_word_is_read_within_the_window(asked, wanted, given, shared, window):
    unused = iter(WORDS)
    question, facts, said, both = (
        [" ".join(next(unused) for _ in range(length)) for length in own] for own in (asked, wanted, given, shared)
    )
    found = laid_out("\n".join(question), facts + both, both + said, window)
    assert all(len(each.tokens.ids) == len(each.tokens.type_ids) <= window for each in found)
    assert all(max(each.tokens.type_ids) == len(each.statements) + len(each.facts) for each in found)
    read = {VOCABULARY[token] for each in found for token in each.tokens.ids}
    assert set(" ".join(question + facts + said).split()) <= read


@pytest.mark.parametrize("window", [40, 512])
def test_facts_are_read_even_if_the_response_has_no_tokens(window):
    assert {at for each in laid_out("", WORDS[:50], [""], window) for at in each.facts} == set(range(50))
