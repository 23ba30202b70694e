import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offeval.redaction.redactor import DEFAULT_PATTERNS, Redactor
from offeval.text.javascript import patterns

SECRETS = [
    ("email", "josé.b+x@mail.example.org"),
    ("phone", "555-0142"),
    ("phone", "(202) 555-0142"),
    ("phone", "+1 202.555.0142"),
    ("phone", "2025550142"),
    ("credit_card", "4111 1111 1111 1111"),
    ("credit_card", "4111111111111111"),
    ("ssn", "000-12-3456"),
    ("api_key", "sk-test-" + "x1" * 12),
    ("aws_key", "AKIA" + "X" * 16),
    ("secrets", "Password = swordfish"),
    ("secrets", 'token": "two \\" words"'),
    ("secrets", "auth: Bearer abc"),
    ("ipv4", "192.0.2.255"),
    ("jwt", "eyJhbGc.eyJzdWI.c2ln-_"),
]


@pytest.mark.parametrize(("name", "secret"), SECRETS)
def test_built_in(name, secret):
    text = f"Use {secret} today"
    assert Redactor([name], "#").redact(text) == "Use # today"
    assert any(secret.endswith(found) for found in Redactor([name], "#").secrets(text))
    assert Redactor([], "#").redact(text) == ("Use # today" if name in DEFAULT_PATTERNS else text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r'{"a": "See\n415-555-0134\nnow"}', r'{"a": "See\n#\nnow"}'),
        ("calls_4155550134.csv", "calls_#.csv"),
        ("415\u2011555\u20110134, ４１５５５５０１３４", "#, #"),
        ("Ring +33 6 12 34 56 78 or 020 7946 0958.", "Ring # or #."),
        ("Mobile: 98765 43210", "Mobile: #"),
        ("GB82 WEST 1234 5698 7654 32 is mine", "# is mine"),
        ("378282246310005 12/29", "# 12/29"),
        ("The password for the guest network is swordfish", "The #"),
        ("Your password has been reset to `two words`.", "Your #."),
        ("mysql --password hunter2 db", "mysql --# db"),
        ("auth:\n  password: hunter2", "auth:\n  #"),
        ("STRIPE_KEY=abc", "STRIPE#"),
        ("<password>hunter2</password>", "<#</password>"),
        ("Send Bearer a1b2c3.", "Send #."),
        ("redis://:p@ss@cache/0", "redis://#@cache/0"),
        ("| PIN | 4821 |", "| PIN | # |"),
    ],
)
def test_other_spellings(text, shown):
    assert Redactor([], "#").redact(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-01-15 the author paid $1,250.00 @ noon for a keyboard-shortcuts-poster; the token expired.",
        "A password is required. The bearer arrives on 01.02.2024 10:30, and pays 1 250 000 or +15.",
        "Call on 2024-01-15. See https://example.org:8080/a and .offeval/runs/20270104-004952-123456.",
        "| Name | Tokens |\n|---|---|\n| a | 12 |",
    ],
)
def test_ordinary_text_is_kept(text):
    assert Redactor([], "#").redact(text) == text


def test_addresses_that_touch_are_both_found():
    assert Redactor(["email"], "#").redact("a@example.org-b@example.org") == "##"


def test_overlapping_matches_leave_nothing_behind():
    assert Redactor(["abc", "bcde", "cd"], "#").redact("-abcde-") == "-#-"


def test_replacement_is_literal_and_never_searched():
    assert Redactor(["(a)", "[0-9]"], r"\1$&").redact("a") == r"\1$&"


def test_custom_patterns_are_case_sensitive_javascript():
    redactor = Redactor([r"ID-(?<n>\d+)", "x*"], "#")
    assert redactor.redact("😀 ID-7 id-8 😀 ID-9.") == "😀 # id-8 😀 #."
    assert redactor.secrets("ID-9 ID-7 ID-9") == ["ID-9", "ID-7"]


@pytest.mark.parametrize("pattern", ["a.", ".b"])
def test_an_emoji_is_never_split(pattern):
    assert Redactor([pattern], "").redact("😀a😀b😀") in ("😀b😀", "😀a😀")


def test_invalid_pattern_is_refused():
    with pytest.raises(ValueError, match="never closed"):
        Redactor(["email", "(a"], "#")


def test_running_out_of_time_hides_everything(monkeypatch):
    monkeypatch.setattr(patterns, "TIME_LIMIT_SECONDS", 0.02)
    text = "a" * 80 + "!"
    redactor = Redactor(["^(a|aa)+$"], "#")
    assert redactor.redact(text) == "#"
    assert redactor.secrets(text) == [text]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("ab😀é\n", max_size=10), st.text("ab😀", min_size=1, max_size=2))
def test_a_plain_pattern_acts_like_replace(text, secret):
    assert Redactor([secret], "#").redact(text) == text.replace(secret, "#")


@pytest.mark.parametrize(
    "text",
    [
        "Your temporary password is:\n\n```\nXy7-hunter2\n```",
        "API key:\n```text\nXy7-hunter2\n```",
        "**Password:**\r\n~~~\r\nXy7-hunter2\r\n~~~",
        "Your password is:\n\n> Xy7-hunter2",
        "Password:\n- **Xy7-hunter2**",
        "Your temporary password will be Xy7-hunter2",
        "Password - Xy7-hunter2",
        "Use Xy7-hunter2 as your new password.",
    ],
)
def test_a_secret_is_found_however_an_assistant_sets_it_out(text):
    assert "hunter2" not in Redactor(("secrets",), "#").redact(text)
