"""The values of a schema's `format` that are checked: all that the standard defines, in any draft."""

import string
from urllib.parse import quote

import jsonschema  # type: ignore[import-untyped, unused-ignore]

_STANDARD = jsonschema.Draft202012Validator.FORMAT_CHECKER
# Listed by name, so that a missing package is a fault, and not a format that everything has.
_FROM_THE_LIBRARY = (
    *("date-time", "date", "time"),
    *("email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6"),
    *("uri", "uri-reference", "uri-template", "uuid", "json-pointer", "relative-json-pointer"),
)

FORMATS = jsonschema.FormatChecker(())
FORMATS.checkers.update({name: _STANDARD.checkers[name] for name in _FROM_THE_LIBRARY})
FORMATS.checkers.update({f"uuid{version}": _STANDARD.checkers["uuid"] for version in range(1, 9)})  # pydantic's names


@FORMATS.checks("duration", raises=ArithmeticError)  # the library lets an enormous number overflow
def _is_duration(instance: object) -> bool:
    return bool(_STANDARD.conforms(instance, "duration"))


@FORMATS.checks("iri")
def _is_iri(instance: object) -> bool:
    return bool(_STANDARD.conforms(_as_uri(instance), "uri"))


@FORMATS.checks("iri-reference")
def _is_iri_reference(instance: object) -> bool:
    return bool(_STANDARD.conforms(_as_uri(instance), "uri-reference"))


def _as_uri(instance: object) -> object:
    """As RFC 3987 maps one to the other. The library's own check needs a parser that is slow to import."""
    return quote(instance, safe=string.printable, errors="surrogatepass") if isinstance(instance, str) else instance
