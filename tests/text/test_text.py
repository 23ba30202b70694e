import pytest
from hypothesis import given
from hypothesis import strategies as st

from offeval.judges import chat as chat_prompts
from offeval.judges import t5 as t5_prompts
from offeval.judges.requests import JudgeRequest
from offeval.text.readability import foreign_sentence, hidden_difference, illegible_passage
from offeval.text.relevance import words
from offeval.text.sentences import sentences, split_to_fit

PROSE = st.lists(
    st.sampled_from(["Cats", "purr", "Dr.", "is.", "No!", "\n", "雨。", "x" * 450, "-", "a,"]), min_size=1
).map(" ".join)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Lee paid $3.50. J. Smith did not.", ["Dr. Lee paid $3.50.", "J. Smith did not."]),
        ("Steps:\n1. **Open** it\n2. Go\n- Shut it", ["Steps:", "1. **Open** it", "2. Go", "- Shut it"]),
        ("42. It is 2**3 + 34**1.", ["42. It is 2**3 + 34**1."]),
        ('He said "Go." Then he left.', ['He said "Go."', "Then he left."]),
    ],
)
def test_sentences(text, expected):
    assert sentences(text) == expected


@given(PROSE)
def test_sentences_lose_no_word(text):
    assert "".join(words(" ".join(sentences(text)))) == "".join(words(text))


@given(st.text(), st.integers(1, 20))
def test_parts_fit_and_lose_nothing(text, size):
    parts = split_to_fit(text, lambda part: len(part) <= size)
    assert all(len(part) <= size for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


@given(PROSE.filter(words), PROSE.filter(words), st.booleans())
def test_every_word_that_only_one_text_has_is_put_to_the_judge(reference, response, strict):
    request = JudgeRequest("adherence", response, reference, strict=strict)
    for prompts in (chat_prompts.prompts_for(request, 700), t5_prompts.prompts_for(request, 512)):
        shown = " ".join(f"{prompt.part.reference} {prompt.part.response}" for prompt in prompts)
        assert {word for word in set(words(reference)) ^ set(words(response)) if len(word) < 10} <= set(words(shown))


@pytest.mark.parametrize(
    ("text", "is_foreign"),
    [
        ("Der Versand ist kostenlos", True),
        ("nicht kostenlos", True),
        ("It depends. La tienda abre a las nueve.", True),
        ("Startup neutron source", False),
        ("German botanist Hugo von Mohl", False),
        ("The film is called Das Leben der Anderen.", False),
    ],
)
def test_other_languages(text, is_foreign):
    assert (foreign_sentence(text) is not None) == is_foreign


def test_what_counts_as_unreadable():
    unknown = set("王伟李娜不能退款🎉✅❌")
    assert illegible_passage("The manager is 王伟, and he is in today 🎉", unknown) is None
    assert illegible_passage("Refunds are given on any day of the week. 不能退款", unknown) == "不能退款"
    assert hidden_difference("Your order has shipped", "Your order has shipped 🎉", unknown) is None
    assert hidden_difference("It is approved", "It is approved ❌", unknown) == ("", "❌")
    assert hidden_difference("王伟 pays 李娜", "李娜 pays 王伟", unknown) is not None


@pytest.mark.parametrize(
    "text", ["Der IT-Support ist nicht kostenlos.", "NICHT kostenlos", "No es gratis.", "Ohne Zucker"]
)
def test_a_negation_in_another_language_is_always_noticed(text):
    assert foreign_sentence(text) == text
