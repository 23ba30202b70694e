"""`${NAME}` from the environment, and `{{name}}` from a scenario's variables. Each makes one pass."""

import os
import re
from collections.abc import Mapping

ENVIRONMENT_NAME = re.compile(r"\$\{([^}]{1,1000})\}")
VARIABLE = re.compile(r"\{\{([A-Za-z0-9_]+)\}\}")


def expand_environment(text: str) -> str:
    """A name that is unset and has no fallback stays as written: it may be code in a prompt."""

    def value(match: re.Match[str]) -> str:
        name, *fallbacks = match[1].split(":-")
        found = os.environ.get(name)
        if found or not fallbacks:
            return match[0] if found is None else found
        return fallbacks[0]

    # Unchanged text is returned itself, so that it still knows whether it was quoted.
    return ENVIRONMENT_NAME.sub(value, text) if "${" in text else text


def fill_variables(text: str, variables: Mapping[str, object]) -> str:
    """An unknown variable stays as written."""

    def value(match: re.Match[str]) -> str:
        return _as_javascript_prints(variables[match[1]]) if match[1] in variables else match[0]

    return VARIABLE.sub(value, text) if "{{" in text else text


def _as_javascript_prints(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
