"""An exact outcome is final. None means that the verifier decides."""

import pytest

from offeval.answers.comparison import compare

YES, NO = "stated", "contradicted"
MAMMAL = "Which is a mammal?\nA) Shark\nB) Otter\nC) Trout"
ADULTS = "SELECT name FROM users WHERE age > 18 AND city = 'Oslo'"
ANN = '{"name": "Ann", "age": 30}'


def outcomes(question, reference, response):
    return [fact.exact and fact.exact.status for fact in compare(question, reference, response).facts]


@pytest.mark.parametrize(
    ("reference", "response", "expected"),
    [
        ("6", r"\boxed{6\sqrt{3}}", NO),
        ("6", r"The side is $6\sqrt{3}$ cm.", NO),
        ("6", "So it is 6√3. Hope this helps!", NO),
        (r"6\sqrt{3}", "The side is 6.", NO),
        (r"6\sqrt{3}", "sqrt(108)", YES),
        ("6", r"\boxed{6}\sqrt{3}", None),
        (r"\frac{1}{2}", "0.5", YES),
        (r"\frac{1}{2}", "50%", YES),
        ("0.5", "50%", YES),
        ("50%", "0.5", YES),
        ("50%", r"$\dfrac12$", YES),
        ("50%", "50", None),
        ("1/2", "1/3", NO),
        ("1/3", "33%", None),
        ("2/3", "0.66", None),
        ("1/2", "It is one in 2.", None),
        ("x^2+2x+1", "(x+1)^2", YES),
        ("x^2+2x+1", "(x-1)^2", NO),
        ("x^2", "It is x squared.", None),
        ("x", r"\sqrt{x^2}", None),
        (r"\ln(x)", "log(x)", None),
        (r"\frac{1}{2x}", "1/2x", None),
        ("2^{100}", "2^{100}-1", None),
        ("2^{10}", "1023", NO),
        (r"6.022 \times 10^{23}", "6.02e23", None),
        (r"6.02 \times 10^{23}", "6.02e23", YES),
        (r"2\frac{1}{2}", "2.5", YES),
        ("The answer is 18.", "18", YES),
        ("The answer is 18.", "**Answer:** 19", NO),
        ("She sells 9 eggs.\n9 * 2 = 18\n#### 18", "9 eggs at $2 each.\n\n## Final answer\n\\[\n\\boxed{18}\n\\]", YES),
        ("She sells 9 eggs.\n#### 18", "She sells 10.\n#### 20", NO),
        ("18", "9 * 2 = 18. Therefore, the answer is 18.", YES),
        ("18", "I don't think the answer is 18.", None),
        ("18", "A common wrong answer is 18.", None),
        ("18", r"It is not \boxed{18}.", None),
        ("18", r"\boxed{18} or 19", None),
        ("18", "Answer: 17\nAnswer: 18", None),
        ("18", "Answer: 17. No, wait, 18.", None),
        ("5", r"\boxed{5} million", None),
        ("210", "2x = 10", None),
        ("x = 5", "5", YES),
        ("x = 5", "y = 5", None),
        ("14 days", "two weeks", YES),
        ("14 days", "3 weeks", NO),
        ("1 GB", "1024 MB", None),
        ("10:30 pm", "10:30", None),
        ("9 am", "9 pm", NO),
        ("3.10", "3.1", None),
        ("007", "7", None),
        ("120/80", "150/100", None),
        ("4/5", "4", None),
        ("1990s", "90s", None),
        ("299,792", "300,000", None),
        ("1,000", "1000", YES),
        ("9007199254740993", "9007199254740992", None),
        ("-3", "3", NO),
        ("2", "The diagonal is 2√2. So the side is two.", None),
        ("6", "The height is **6√3 cm** (about 10.39 cm).", NO),
        ("6", r"It is $6\sqrt{3} \approx 10.39$.", NO),
        ("64", "2^3^2", None),
        (r"x\sin(2)", r"\sin 2x", None),
        (r"2\cos(2x)", "2*cos(2*x)", YES),
        ("1", "9^9^9^9^9", None),
    ],
)
def test_values(reference, response, expected):
    assert outcomes("", reference, response) == [expected]


@pytest.mark.parametrize(
    ("question", "reference", "response", "expected"),
    [
        ("Expand (x+1)^2.", "x^2+2x+1", "(x+1)^2", None),
        ("Expand (x+1)^2.", "x^2+2x+1", "(1+x)²", None),
        ("Expand (x+1)^2.", "x^2+2x+1", "1 + 2x + x²", YES),
        ("Simplify √108.", r"6\sqrt{3}", "6√3", YES),
        ("Simplify 12/16.", "3/4", "6/8", None),
        ("Write 0.5 as a fraction.", "1/2", "0.5", None),
        ("What is 1/4 + 1/4?", "1/2", "0.5", YES),
        ("What is 3 km in metres?", "3000 m", "3 km", None),
        ("What percentage failed?", "0.5", "50%", None),
    ],
)
def test_the_question_may_ask_for_a_form(question, reference, response, expected):
    assert outcomes(question, reference, response) == [expected]


def test_a_number_keeps_its_scale():
    assert compare("", "1/2", "It is 0.5 million.").statements[0].text == "It is 500,000."


def test_a_reference_with_two_answers_keeps_both():
    assert outcomes("", "Answer: 5\nAnswer: 7", "7") == [None, None]


def test_an_equal_expression_in_prose_is_spelt_as_in_the_reference():
    assert (
        compare("", "1/2", r"It is $\frac{2}{4}$, or 10.5 in 21.").statements[0].text == "It is $1/2$, or 10.5 in 21."
    )


@pytest.mark.parametrize("reference", ["B", "(b)", "B) Otter", "Otter", "The answer is B."])
@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("B", YES),
        ("(b)", YES),
        ("**Answer: B**", YES),
        ("B) Otter", YES),
        ("otter.", YES),
        ("b. Otter", YES),
        ("B (Otter)", YES),
        ("It has fur.\n\nThe correct answer is **B) Otter**.", YES),
        (r"$\boxed{\text{B}}$", YES),
        ("C", NO),
        ("Shark", NO),
        ("B) Shark", None),
        ("A: Otter", None),
        ("B or C", None),
        ("I doubt the answer is B.", None),
        ("Answer: A\nWait, no, it is B.", None),
        ("Answer: B\nWait, no, it is the trout.", None),
        ("A) Shark\nB) Otter", None),
    ],
)
def test_choices(reference, response, expected):
    assert outcomes(MAMMAL, reference, response) == [expected]


@pytest.mark.parametrize(
    ("reference", "response", "expected", "is_settled"),
    [
        (ANN, '```json\n{"age": 30.0,\n "name": "Ann"}\n```', [YES, YES], True),
        (f"```json\n{ANN}\n```", ANN, [YES, YES], True),
        (ANN, f"Sure:\n```json\n{ANN}\n```\nBut she is 40.", [YES, YES], False),
        (ANN, '{"name": "Ann", "age": 31}', [YES, NO], True),
        (ANN, '{"name": "Ann"}', [YES, "missing"], True),
        (ANN, '{"name": "Ann", "age": 30, "admin": true}', [YES, YES], False),
        (ANN, '{"name": "Ann", "age": "30"}', [YES, None], False),
        (ANN, f'{{"user": {ANN}}}', [None, None], False),
        (ANN, f'{{"user": {ANN}', [None, None], False),
        (ANN, '{"name": "Ann", "age": 9, "age": 30}', [None, None], False),
        ('{"id": "A-17"}', '{"id": "A-71"}', [NO], True),
        ('{"id": "aB3"}', '{"id": "Ab3"}', [None], False),
        ('{"at": "3pm"}', '{"at": "15:00"}', [None], False),
        ('{"ok": true}', '{"ok": false}', [NO], True),
        ('{"ok": true}', '{"ok": 1}', [None], False),
        ('[{"a": 1}, {"a": 2}]', '[{"a": 2}, {"a": 1}]', [None, None], False),
        ("[1, 2, 3]", "[3, 2, 1]", [NO], True),
        ("[1, 2, 3]", "Input: [3, 2, 1]. Sorted, 1, 2, 3.", [None], False),
    ],
)
def test_json(reference, response, expected, is_settled):
    assert outcomes("", reference, response) == expected
    assert compare("", reference, response).is_settled == is_settled


@pytest.mark.parametrize(
    ("reference", "response", "expected"),
    [
        (ADULTS, "```sql\nselect u.name as n from Users u where (u.city = 'Oslo') and 18 < u.age;\n```", YES),
        (ADULTS, ADULTS.replace(">", ">="), NO),
        (ADULTS, ADULTS.replace("AND", "OR"), NO),
        (ADULTS, ADULTS.replace("Oslo", "Bergen"), NO),
        (ADULTS, "SELECT name FROM users WHERE age > 18", NO),
        (ADULTS, ADULTS.replace("name", "email"), NO),
        (ADULTS, ADULTS.replace("> 18", ">= 19"), None),
        (ADULTS, f"{ADULTS} AND name IS NOT NULL", None),
        (ADULTS, ADULTS.replace("name", "x.name"), None),
        (ADULTS, ADULTS.replace("users", "people"), None),
        ("SELECT COUNT(id) FROM t", "SELECT COUNT(1) FROM t", None),
        ("SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a ASC", YES),
        ("SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a DESC", NO),
        ("SELECT a FROM t WHERE (a = 1 OR b = 2) AND c = 3", "SELECT a FROM t WHERE a = 1 OR b = 2 AND c = 3", None),
        ("SELECT a FROM t WHERE (a = 1 OR b = 2) AND c = 3", "SELECT a FROM t WHERE c = 3 AND (b = 2 OR a = 1)", YES),
        ("SELECT t.a FROM t JOIN u ON t.id = u.id", "SELECT x.a FROM t x INNER JOIN u y ON y.id = x.id", YES),
        ("SELECT t.a FROM t JOIN u ON t.id = u.id", "SELECT a FROM t JOIN u ON t.id = u.id", None),
        ("UPDATE t SET b = a", "UPDATE t SET a = b", None),
    ],
)
def test_sql(reference, response, expected):
    assert outcomes("Give each name.", reference, response) == [expected]


def test_other_code_beside_the_right_query_is_read():
    assert compare("", ADULTS, f"```sql\n{ADULTS}\n```").is_settled
    assert not compare("", ADULTS, f"```sql\n{ADULTS}\n```\n```sql\nDROP TABLE users\n```").is_settled


@pytest.mark.parametrize(
    ("response", "expected"), [("Red, then green, then blue.", False), ("Green, red, blue.", True)]
)
def test_another_order_is_noticed(response, expected):
    assert compare("", "Red, green and blue.", response).facts[0].hints.reordered == expected
