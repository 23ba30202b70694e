"""Keeps what a name identifies apart from how it is shown.

An id, a tag or a file's name that holds a secret is shown as a pseudonym: the name without its secret, and then a hash
of the whole name. `identity` is the same for a name and for its pseudonyms, so redaction never changes what is paired
or selected.
"""

import hashlib
import re
from string import ascii_lowercase

_LETTERS = 12
_ENDING = re.compile(rf"[~#][a-z]{{{_LETTERS}}}\Z")
# Letters only, as digits could be taken for a phone number when a message quotes the pseudonym.
_AS_LETTERS = bytes(ord(ascii_lowercase[byte % 26]) for byte in range(256))


def identity(name: str) -> str:
    """It starts with `#` if the name is a number, and otherwise with `~`."""
    if is_pseudonym(name):
        return name[-_LETTERS - 1 :]
    digest = hashlib.blake2b(name.encode(errors="backslashreplace"), digest_size=_LETTERS, person=b"offeval name")
    return ("#" if name.isdigit() else "~") + digest.digest().translate(_AS_LETTERS).decode()


def is_pseudonym(name: str) -> bool:
    return _ENDING.match(name[-_LETTERS - 1 :]) is not None


def is_number(name: str) -> bool:
    return identity(name).startswith("#")


def same_name(first: str, second: str) -> bool:
    return identity(first) == identity(second)


def visible_part(name: str) -> str:
    return name[: -_LETTERS - 1] if is_pseudonym(name) else name
