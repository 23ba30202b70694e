import pytest
from hypothesis import given
from hypothesis import strategies as st

from offeval.answers.values import Values
from offeval.text.quantities import in_digits

NUMERIC = st.lists(
    st.sampled_from(
        [
            "1",
            "30",
            "2.5",
            "1,200",
            "$",
            "-",
            ":",
            "to",
            "two",
            "days",
            "kg",
            "pm",
            "May",
            "a",
            "%",
            "°F",
            "million",
            ".",
            "٣",
        ]
    )
).map(" ".join)


def match(reference, response):
    return Values("", [in_digits(reference)], [in_digits(response)]).match(in_digits(reference))


def respelt(reference, response, question=""):
    return Values(question, [in_digits(reference)], [in_digits(response)]).respelt(in_digits(response))


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        ("It takes 14 days.", "It takes two weeks."),
        ("We open at 3 pm.", "We open at 15:00."),
        ("Due on 2 May.", "Due May 2nd."),
        ("Due on 2 May 2031.", "Due 2031-05-02."),
        ("It lasts 228 minutes.", "It lasts 3 hours and 48 minutes."),
        ("It weighs 5 kg.", "It weighs 11 pounds."),
        ("Keep it at 100 °C.", "Keep it at 212 °F."),
        ("It raised $2,500,000.", "It raised 2.5 million dollars."),
        ("Pi is 3.14159.", "Pi is 3.14."),
        ("You need at least 5 years.", "You need no less than five years."),
        ("It costs $10.", "It costs $10, or $12 with postage."),
        ("2", "There are two, on floor 7."),
        ("It raised $2.5M.", "It raised two and a half million dollars."),
        ("A box of 6 eggs.", "A box of half a dozen eggs."),
        ("5 MİLLİON at mıdnight", "5 MİLLİON at mıdnight"),
        ("Open 9 am to 5 pm.", "Open 9 to 5 pm."),
    ],
)
def test_equal_values_agree(reference, response):
    assert not match(reference, response).replaced


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        ("It takes 14 days.", "It takes three weeks."),
        ("Take 5 mg.", "Take 5 g."),
        ("Take 2 mg.", "Take 2.4 mg."),
        ("It costs $40.", "It costs €40."),
        ("Store at -18 °C.", "Store at 18 °C."),
        ("We open at 9 am.", "We open at 9 pm."),
        ("Due on 2 May.", "Due on 2 June."),
        ("4", "It is 5."),
        ("The fine was $5m.", "The fine was $5."),
        ("It runs at 100 MBps.", "It runs at 100 Mbps."),
        ("A box of 12 eggs.", "A box of half a dozen eggs."),
        ("18. Bring your ID.", "21. Bring your ID."),
        ("Built in 1931.", "Built in 1913."),
        ("Use port 8080.", "Use port 8008."),
    ],
)
def test_a_wrong_value_is_found(reference, response):
    assert match(reference, response).replaced
    assert respelt(reference, response) == in_digits(response)


@pytest.mark.parametrize(
    ("reference", "response"),
    [
        ("Allow 14 days and $10.", "Allow two weeks and ten dollars."),
        ("5 kg", "11 pounds"),
        ("100 km", "62 miles"),
        ("3.14159", "3.14"),
        ("3.14", "3.14159"),
        ("100 °C", "212 °F"),
        ("3 pm", "15:00"),
        ("228 minutes", "3 hours and 48 minutes"),
    ],
)
def test_equal_values_are_spelt_as_in_the_reference(reference, response):
    assert respelt(reference, response) == reference


@pytest.mark.parametrize(
    ("question", "reference", "response"),
    [
        ("", "1-2 weeks", "1-14 days"),
        ("", "100 km", "63 miles"),
        ("", "1 mile", "1.63 km"),
        ("", "38 °C", "101 °F"),
        ("", "$2,000,000", "$2,009,000"),
        ("", "$2,009,000", "$2,000,000"),
        ("", "100 mg", "100.4 mg"),
        ("", "Python 3.10", "Python 3.1"),
        ("", "Dial 0800", "Dial 800"),
        ("", "the 3rd floor", "3 floors"),
        ("", "9007199254740993", "9007199254740992"),
        ("What is 3 km in metres?", "3000 m", "3 km"),
        ("Of 5 million tickets, how many won?", "3", "3,000,000"),
        ("Pi to 4 decimal places?", "3.1416", "3.14"),
    ],
)
def test_a_wrong_value_is_not_made_to_look_right(question, reference, response):
    assert respelt(reference, response, question) == response


@pytest.mark.parametrize("response", [r"6\sqrt{3}", "6√3", r"\sqrt{6}", "6^2", "2^6"])
def test_a_part_of_an_expression_is_no_value(response):
    assert match("6", response).some_absent


@given(NUMERIC | st.text())
def test_a_text_has_all_its_own_values(text):
    assert not match(text, text).some_absent


@pytest.mark.parametrize(
    ("question", "reference", "response", "is_present"),
    [
        ("What was spent (in USD millions)?", "$1577.00", "It spent $1,577 million.", True),
        ("What was spent? Answer in billions.", "$8.70", "It spent $8,738 million.", True),
        ("What was spent (in USD millions)?", "$1577.00", "It spent $1,577 billion.", False),
        ("What was spent (in USD millions)?", "$1577.00", "It spent $1,597 million.", False),
    ],
)
def test_the_question_can_give_the_scale(question, reference, response, is_present):
    assert Values(question, [reference], [in_digits(response)]).match(reference).all_present == is_present


def test_a_plural_scale_is_no_number():
    assert in_digits("Millions came, and thousands paid twelve euros.") == "Millions came, and thousands paid 12 euros."
