import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offeval.checks.rules.base import Match
from offeval.checks.rules.regex import Regex
from offeval.core.errors import CannotMatchError
from offeval.text.javascript import patterns
from offeval.text.javascript.patterns import compile_pattern

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

# Pattern, flags, a text in which JavaScript finds it, and one in which it does not.
MEANINGS = [
    (r"^a$", "", "a", "a\n"),
    (r"^b$", "m", "a\rb\u2028c", "a\x85b"),
    (r"a.b", "", "a\x85b", "a\u2029b"),
    (r"a.b", "s", "a\nb", "ab"),
    (r"b", "y", "ba", "ab"),
    (r"b", "gd", "ab", "a"),
    (r"\d", "", "3", "\u0663"),
    (r"\w", "u", "_", "é"),
    (r"\bcaf\b", "", "café", "cafe"),
    (r"\B", "", "", "a"),
    (r"\s", "", "\ufeff", "\x1c\x85"),
    (r"é", "i", "É", "e"),
    (r"(?i)yes", "", "YES", "no"),
    (r"(?i)yes", "i", "YES", "no"),
    (r"k", "i", "K", "\u212a"),
    (r"^\w$", "iu", "\u212a", "é"),
    (r"i", "iu", "I", "İı"),
    (r"ß", "iu", "ẞ", "ss"),
    (r"[^a-c]", "i", "d", "B"),
    (r"\P{Lu}", "iu", "A", ""),
    (r"\P{Lu}", "iv", "1", "aA"),
    (r"^..$", "", "😀", "a"),
    (r"[\ud800-\udbff][\udc00-\udfff]", "", "hi 😀", "é"),
    (r"a", "", "a\ud83d", "\ud83d"),
    (r"^.$", "u", "😀", "ab"),
    (r"^\ud83d\ude00+$", "u", "😀😀", "😁"),
    (r"\u{1F600}", "u", "😀", "u{1F600}"),
    (r"\p{L}", "", "p{L}", "a"),
    (r"\p{Script=Greek}\p{Emoji}", "u", "λ😀", "l😀"),
    (r"\Aa\Z", "", "AaZ", "a"),
    (r"a{,2}", "", "a{,2}", "aa"),
    (r"^a{2,99999999999}$", "", "aaa", "a"),
    (r"/a/", "", "/a/", "a"),
    (r"\cJ\x41\101\0[\b]", "", "\nAA\0\b", "cJ"),
    (r"\c1\8", "", "\\c18", "\x118"),
    (r"[^]", "", "\n", ""),
    (r"a|[]", "", "a", "[]"),
    (r"[^a]|[^b]", "", "a", ""),
    (r"a|[^\p{L}\P{L}]", "u", "a", "b"),
    (r"[\d-z]", "", "-", "y"),
    (r"[[:alpha:]]", "", "a]", "b"),
    (r"[a&&b]", "", "&", "c"),
    (r"[\p{L}--[a-z]]", "v", "É", "e1"),
    (r"[\w&&[^\d]]", "v", "a", "1"),
    (r"^[\q{ab|cd}x]$", "v", "ab", "a"),
    (r"^[\q{ab|cd}--\q{cd}]$", "v", "ab", "cd"),
    (r"(?<=\$\d+)\.", "", "$120.", "120."),
    (r"(?<$q>['|])a\k<$q>", "", "|a|", "'a|"),
    (r"(a)\1", "i", "aA", "ab"),
    (r"^(?:(a)|b)\1$", "", "b", "a"),
    (r"^\1(a\1)$", "", "a", "aa"),
    (r"^(?:(a)|b)+\1$", "", "ab", "aba"),
    (r"^(a?)*\1$", "", "aa", "a"),
    (r"(?<=\1(a))b", "", "aab", "ab"),
]


@pytest.mark.parametrize(("pattern", "flags", "found", "not_found"), MEANINGS)
def test_javascript_meaning(pattern, flags, found, not_found):
    assert Regex(pattern=pattern, flags=flags).match(found).passed
    assert not Regex(pattern=pattern, flags=flags).match(not_found).passed


def test_result_names_the_pattern():
    assert Regex(pattern="a", flags="i").match("b") == Match(False, 0, "The response does not match /a/i.")
    assert Regex(pattern="a").match("a") == Match(True, 1, "The response matches /a/.")


@pytest.mark.parametrize(
    ("pattern", "flags", "message"),
    [
        ("a", "x", "not a pattern flag"),
        ("a", "ii", "repeated"),
        ("a", "uv", "keep one"),
        ("a(?i)", "", "put flags in `flags`"),
        ("(?P<n>a)", "", "write (?<name>...)"),
        ("(?#note)", "", "comments"),
        ("(?>a)", "", "atomic"),
        ("a++", "", "nothing to repeat"),
        ("^*", "", "nothing to repeat"),
        ("(?=a)*", "u", "nothing to repeat"),
        ("[a", "", "never closed"),
        ("[a-", "", "never closed"),
        ("(a", "", "never closed"),
        ("a)", "", "no opening"),
        ("a\\", "", "lone backslash"),
        ("[z-a]", "", "backwards"),
        ("a{2,1}", "", "out of order"),
        ("a{,2}", "u", "lone {"),
        (r"\A", "u", "not a valid escape"),
        (r"\1", "u", "not a valid escape"),
        (r"[\d-z]", "u", "two single characters"),
        (r"\p{Greek}", "u", "Script=Greek"),
        (r"\p{RGI_Emoji}", "v", "not a supported property"),
        ("(?<1>a)", "", "not a valid group name"),
        ("(?<n>a)(?<n>b)", "", "two groups"),
        (r"(?<n>a)\k<m>", "", "refers to no group"),
        (r"(?<n>a)\k", "", "must name a group"),
        ("[(]", "v", "reserved"),
        ("[a--b&&c]", "v", "must close"),
        (r"[^\q{ab}]", "v", "negated class"),
        ("((a{1000}){1000}){1000}", "", "too large"),
        pytest.param("a{" + "9" * 5000 + "}", "", "too large", id="long count"),
        pytest.param("(" * 30 + "a" + ")+" * 30, "", "too large", id="nested repeats"),
        pytest.param("(" * 3000 + ")" * 3000, "", "nested more than", id="deep"),
        pytest.param("a" * 10_001, "", "10,000 characters", id="long"),
    ],
)
def test_refused(pattern, flags, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        compile_pattern(pattern, flags)


def test_running_out_of_time_is_not_a_verdict(monkeypatch):
    monkeypatch.setattr(patterns, "TIME_LIMIT_SECONDS", 0.02)
    with pytest.raises(CannotMatchError, match=r"took over 0\.02 seconds"):
        Regex(pattern="^(a|aa)+$").match("a" * 80 + "!")


def test_the_time_limit_holds_outside_the_main_thread(monkeypatch):
    monkeypatch.setattr(patterns, "TIME_LIMIT_SECONDS", 0.02)
    with ThreadPoolExecutor(1) as pool, pytest.raises(CannotMatchError, match="took over"):
        pool.submit(Regex(pattern="^(a|aa)+$").match, "a" * 80 + "!").result()


def test_libraries_load_only_when_used():
    code = (
        "import sys; from offeval.checks.rules import inline, regex, strings; from offeval.redaction import redactor;"
        "redactor.Redactor([], '').redact('a'); inline.Inline(expression='length > 0').match('a');"
        "print(sorted({'regex', 'rapidfuzz', 'jsonschema'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


SYNTAX = [*"ab-^$.*+?()[]{}|\\😀", "(?<n>", "(?<=", "[^", "{2}", "&&", r"\1", r"\k<n>", r"\p{L}", r"\q{", r"\u"]


@quick
@given(st.lists(st.sampled_from(SYNTAX), max_size=8).map("".join), st.sampled_from(["", "i", "u", "iv"]))
def test_any_pattern_compiles_or_is_explained(pattern, flags):
    try:
        compile_pattern(pattern, flags).found_in("ab😀")
    except ValueError as error:
        assert " is not valid: " in str(error)


@quick
@given(st.text("aKßİ1 -#&/^$.*+?()[]{}|\\\n\0😀", max_size=8), st.sampled_from(["", "i", "u", "iv"]))
def test_escaped_text_matches_only_itself(text, flags):
    pattern = "^" + re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text) + "$"
    assert Regex(pattern=pattern, flags=flags).match(text).passed
    assert not Regex(pattern=pattern, flags=flags).match(text + "\n").passed


shared_syntax = st.recursive(
    st.sampled_from(["a", "b", ".", "[ab]", "[^a]", r"\w", "^", "$"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{}{}", "({}|{})", "({})*{}", "({}){{1,2}}?{}", "(?!{}){}"]), inner, inner
    ),
    max_leaves=5,
)


@quick
@given(shared_syntax, st.text("ab-", max_size=5))
def test_agrees_with_python_where_the_languages_agree(pattern, text):
    assert Regex(pattern=pattern).match(text).passed == bool(re.search(pattern, text))
