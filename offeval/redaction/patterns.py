"""The built-in patterns: what secrets and personal data look like.

To stay linear, an unbounded repeat that can fail afterwards may start only at the beginning of a run.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    secret: str
    """Without the label that gave it away."""


SecretFinder = Callable[[str], Iterator[Found]]

# Not \b, which takes an underscore for part of a word.
_START, _END = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
_NUMBER_START = rf"{_START}(?<!\d[.,:-])"

_PASSWORD = r"pass(?:word|wd|phrase|code)|pwd"
_LABEL = (
    rf"(?:{_PASSWORD}|secret|token|credential|auth(?:orization)?|[_-]pass|(?<![a-z])pin"
    r"|(?:api|access|account|encryption|licen[cs]e|private|secret|signing)[ _-]?key)(?:[_-]?(?:base|hash|value|\d))?"
)
_IS_LABEL = re.compile(rf"(?i)(?:{_LABEL}|passwords|secrets|credentials|api[ _-]?keys)\Z")
_ASSIGNMENT = rf"""(?:{_LABEL}|(?-i:_KEY))["'`*_]{{0,3}}\s*+(?:=>|:=|==?|:)(?:[*_]{{1,3}}(?=\s))?"""
_QUOTED = r""""(?:\\.|[^"\\\n])++"|'(?:\\.|[^'\\\n])++'|`[^`\n]++`"""
# A bare value stops at the next label, whose own value would otherwise be missed: `auth: {password: x}`.
# Markdown may open a block before it: a fence with its language, a quotation, or an item of a list.
_BLOCK = r"(?:(?:```|~~~)[\w+-]{0,20}[ \t]*\r?\n\s*+|[>*+•-][ \t]++){0,3}"
_VALUE = rf"{_BLOCK}(?:(?:bearer|basic|token) +)?(?P<secret>{_QUOTED}|(?:(?!{_ASSIGNMENT})\S)++)"
ORDINARY_WORD = re.compile(
    r"(?i)(?:a|about|also|always|an|and|as|at|being|blank|case-sensitive|changed|correct|empty|encrypted|expired"
    r"|false|for|hashed|in|incorrect|invalid|long|missing|needed|never|no|none|not|now|null|of|on|only|optional"
    r"|emailed|required|reset|safe|secure|sent|set|short|still|stored|strong|that|the|to|too|true|used|valid|very|weak|what"
    r"|wrong|yes|your)(?=[.,;:!?]?(?:\s|\Z))"
)
"""What follows "the password is" when no password does."""
_IS = r"(?:(?:is|was|has been|have been) )?(?:set|reset|changed|updated) to|is now|is|was|will be"

_TOKEN_PREFIXES = (
    r"gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|AIza|ya29\.|npm_|pypi-|SG\.|rk_(?:live|test)_|whsec_"
    r"|shp(?:at|ca|pa|ss)_|do[opr]_v1_|gsk_|xai-|r8_|pplx-|nvapi-|dapi|hvs\.|GOCSPX-|ATATT|lin_api_|sq0[a-z]{3}-"
)


def is_label(name: str) -> bool:
    """Whether a column or a key of this name holds secrets."""
    return _IS_LABEL.search(name.strip("*_`:\t\r ")) is not None


def _matches(pattern: str, needs: str = "", *, hides: str | int = 0) -> SecretFinder:
    """`needs` is a text that every match holds, and is far quicker to look for. `hides` is a group."""

    def find(text: str) -> Iterator[Found]:
        for match in re.finditer(pattern, text) if needs in text else ():
            yield Found(*match.span(hides), match.groupdict().get("secret") or match[0])

    return find


def _validated(pattern: str, is_valid: Callable[[str], bool]) -> SecretFinder:
    """For numbers written in groups. What comes next may look like one more group, so shorter readings are tried."""

    def find(text: str) -> Iterator[Found]:
        for match in re.finditer(f"(?a)(?=({pattern}))", text):
            ends = [group.end() for group in re.finditer(r"\w+", match[1])]
            if number := next(filter(is_valid, (match[1][:end] for end in reversed(ends))), None):
                yield Found(match.start(), match.start() + len(number), number)

    return find


def _is_international_phone(number: str) -> bool:
    import phonenumbers

    return phonenumbers.is_possible_number_string(re.sub("^00", "+", number), "ZZ")  # the unknown region


def _is_card(number: str) -> bool:
    from stdnum import luhn

    digits = re.sub(r"\D", "", number)
    return len(digits) >= 13 and bool(luhn.is_valid(digits))


def _is_iban(number: str) -> bool:
    from stdnum import iban

    return bool(iban.is_valid(number, check_country=False))


def _table_cells(text: str) -> Iterator[Found]:
    """In a Markdown table: the cells under a heading that is a label, and those to the right of one."""
    for table in re.finditer(r"(?m)(?:^[^|\n]*+\|.*\n?)+", text) if "|" in text else ():
        rows = list(re.finditer(r".+", table[0]))
        has_headings = len(rows) > 1 and not rows[1][0].strip("|:- \r")
        labelled = {index for index, name in enumerate(rows[0][0].split("|")) if has_headings and is_label(name)}
        for row in rows[2 * has_headings :]:
            start = table.start() + row.start()
            for index, (before, cell) in enumerate(pairwise(["", *row[0].split("|")])):
                if (secret := cell.strip()) and (index in labelled or is_label(before)):
                    yield Found(start + cell.index(secret), start + len(cell.rstrip()), secret)
                start += len(cell) + 1


BUILT_IN: dict[str, tuple[SecretFinder, ...]] = {
    # The bounded option finds an address that begins where the last one ended.
    "email": (_matches(r"(?:(?<![\w.%+-])[\w.%+-]++|[\w.%+-]{1,64}+)@[\w.-]+\.[^\W\d_]{2,}", "@"),),
    "phone": (
        _matches(  # North America
            rf"(?a)(?:(?:\+1|{_START}1)[-.\s]?(?:\(\d{{3}}\)|\d{{3}})[-.\s]?|(?:\(\d{{3}}\)|{_START}\d{{3}})[-.\s]?"
            rf"|{_START})\d{{3}}[-.\s]?\d{{4}}{_END}"
        ),
        _validated(rf"(?:\+ ?|{_NUMBER_START}00)\(?[1-9](?:[-./ ()]{{0,3}}\d){{6,17}}{_END}", _is_international_phone),
        # Most other countries start a national number with 0. So does many a date.
        _matches(rf"(?a)\(?{_NUMBER_START}(?!\d\d[-./]\d\d[-./]\d{{4}})0[1-9](?:[-./ )]{{0,2}}\d){{7,11}}{_END}"),
        _matches(
            r"(?ai)\b(?:(?:tele)?phone|tel|mobile|cell|call|ring|dial|whatsapp|fax)\b[^\d\n(+]{0,20}+"
            rf"(?!\d{{4}}-\d\d-\d\d|\d\d[-.]\d\d[-.]\d{{4}})(?P<secret>\(?\d(?:[-. ()]{{0,2}}\d){{7,12}}){_END}",
            hides="secret",
        ),
    ),
    "credit_card": (
        _matches(rf"(?a){_START}\d{{4}}(?:(?:[-.\s]?\d{{4}}){{3}}|[-.\s]\d{{6}}[-.\s]\d{{4,5}}){_END}"),
        _validated(rf"{_START}[2-6]\d{{3}}(?P<gap>[-. ]?)(?:\d{{4}}(?P=gap)){{2,3}}\d{{1,3}}{_END}", _is_card),
    ),
    "iban": (_validated(rf"{_START}[A-Za-z]{{2}}\d\d(?:[- ]?[A-Za-z0-9]){{11,30}}{_END}", _is_iban),),
    "ssn": (_matches(rf"(?a){_START}\d{{3}}[-\s]?\d{{2}}[-\s]?\d{{4}}{_END}"),),
    "api_key": (
        _matches(rf"(?ai){_START}(?:sk|pk|api|key)(?:[-_][\w-]{{16,}}|[a-z0-9]{{16}}[\w-]*)"),
        _matches(rf"(?a){_START}(?:{_TOKEN_PREFIXES})[\w-]{{16,}}(?:\.[\w-]{{16,}})*"),
        _matches(r"(?a)hooks\.slack\.com/services/(?P<secret>[\w/]+)"),
    ),
    "aws_key": (_matches(r"(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16,}"),),
    "secrets": (
        _matches(rf"(?i){_ASSIGNMENT}\s*+{_VALUE}"),
        _matches(
            rf"(?i){_LABEL}[*_]{{0,3}}(?: (?:for|of|on|to)(?: \S{{1,60}}){{1,4}}?)? (?:{_IS})[:*]{{0,3}}\s++"
            rf"(?!{ORDINARY_WORD.pattern.removeprefix('(?i)')}){_VALUE}"
        ),
        # With no verb, only a value that is quoted, or no plain word, is taken for one.
        _matches(
            rf"(?i)(?:{_PASSWORD}|--token|--api-key)[*_]{{0,3}}(?: to| [-–—])?\s++(?=[\"'`]|\S{{1,60}}\d){_VALUE}"
        ),
        _matches(
            rf"(?i)(?<!\S)(?P<secret>{_QUOTED}|(?=\S{{0,60}}\d)\S{{4,99}}+)"
            rf" (?:as|is) (?:your|the|my)(?: \w+)? (?:{_PASSWORD})",
            "ass",
        ),
        _matches(rf"(?i){_LABEL}>(?P<secret>[^<>\n]++)(?=</)", "</"),
        _matches(r"(?ai)\bbearer +(?![a-z]{1,15}(?![\w~+/=-]|\.\w))(?P<secret>[\w~+/=-]++(?:\.[\w~+/=-]++)*+)"),
        _matches(r"(?<=://)[^\s/:]*+:(?P<secret>[^\s/]+)(?=@)", "://"),
        _matches(r"(?s)-----BEGIN[A-Z ]{0,20} PRIVATE KEY[A-Z ]{0,9}-----(?P<secret>.*?)(?:-----END[A-Z ]*-----|\Z)"),
        _table_cells,
    ),
    "ipv4": (
        _matches(rf"(?a){_START}(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)\.){{3}}(?:25[0-5]|2[0-4]\d|[01]?\d?\d){_END}"),
    ),
    "jwt": (_matches(r"(?a)(?<![\w-])(?=[\w-]*?eyJ)[\w-]++\.[\w-]++\.[\w-]*", "eyJ"),),
}
