"""`${NAME}` from the environment, and `{{name}}` from a scenario's variables. Each makes one pass."""

import os
import re
from collections.abc import Iterator, Mapping

_ENVIRONMENT_NAME = re.compile(r"\$\{([^}]{1,1000})\}")
_VARIABLE = re.compile(r"\{\{([A-Za-z0-9_]+)\}\}")
_ESCAPE = re.compile(r"(\$\{|\{\{)!")

PLACEHOLDER = re.compile(r"\$\{ *[A-Za-z_][^}]{0,1000}\}|\{\{ *[\w.-]{1,1000} *\}\}")
"""Anything that could have been meant as one."""
PROMPT_PLACEHOLDER = re.compile(rf"\$\{{[A-Z_][A-Z0-9_]*\}}|{_VARIABLE.pattern}")
"""A prompt may quote code, such as `${user.name}` or `{{ title }}`."""


def expand_environment(text: str) -> str:
    """A name that is unset and has no fallback stays as written, for `unfilled` to find where it matters."""

    def value(match: re.Match[str]) -> str:
        name, *fallbacks = match[1].split(":-")
        if name.startswith("!"):
            return match[0]
        found = os.environ.get(name)
        if found or not fallbacks:
            return match[0] if found is None else found
        return fallbacks[0]

    # Unchanged text is returned itself, so that it still knows whether it was quoted.
    return _ENVIRONMENT_NAME.sub(value, text) if "${" in text else text


def fill_variables(text: str, variables: Mapping[str, object]) -> str:
    """An unknown variable stays as written."""

    def value(match: re.Match[str]) -> str:
        return _as_javascript_prints(variables[match[1]]) if match[1] in variables else match[0]

    return _VARIABLE.sub(value, text) if "{{" in text else text


def unfilled(text: str, placeholder: re.Pattern[str]) -> Iterator[str]:
    """A message for each placeholder that is left."""
    for left in (match[0] for match in placeholder.finditer(text)):
        fix = "Set that environment variable" if left[0] == "$" else "Name one of `variables` exactly"
        yield f"`{left}` has no value. {fix}, or write `{left[:2]}!{left[2:]}` for the text itself."


def unescaped(text: str) -> str:
    """`${!NAME}` stands for the text `${NAME}`, and `{{!name}}` for `{{name}}`."""
    return _ESCAPE.sub(r"\1", text) if "{!" in text else text


def _as_javascript_prints(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
