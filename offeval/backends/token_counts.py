"""How many tokens a text may take on a server, whose tokenizer is unknown."""

import re

# Tokenizers join letters, but many give each digit, sign and Chinese character a token of its own.
_TOKEN = re.compile(r"[A-Za-z]{1,5}|[À-ԯ]{1,3}|\S|\n| (?=\d)")


def generous_count(text: str) -> int:
    return len(_TOKEN.findall(text))


def least_count(text: str) -> int:
    return len(text.split())
