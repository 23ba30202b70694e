"""Renders the chat template that a GGUF file carries. It is a stranger's code, so it runs in a sandbox."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from offeval.core.cases import Message
from offeval.core.errors import SetupError

# Some templates print today's date, which would make verdicts depend on the day they were reached.
_FIXED_DATE = date(2025, 1, 1)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class ChatTemplate:
    def __init__(self, model: Path, source: str, bos_token: str, eos_token: str) -> None:
        self._model = model
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        variables = {
            "bos_token": bos_token,
            "eos_token": eos_token,
            "add_generation_prompt": True,
            "enable_thinking": False,
            "thinking": False,
            "raise_exception": _refuse,
            "strftime_now": _FIXED_DATE.strftime,
        }
        # These tags only mark spans for training; transformers defines them, Jinja does not.
        for tag in ("generation", "endgeneration"):
            for opening in ("{%", "{%-"):
                source = source.replace(f"{opening} {tag} ", f"{opening} {tag.replace('generation', 'with')} ")
        try:
            self._template = sandbox.from_string(source, globals=variables)
        except TemplateError as error:
            raise self._unusable(error) from error

    def render(self, messages: Sequence[Message]) -> str:
        try:
            text = self._template.render(messages=[{"role": m.role, "content": m.content} for m in messages])
        except (TemplateError, TypeError) as error:
            if len(messages) < 2 or messages[0].role != "system":
                raise self._unusable(error) from error
            # Gemma and Mistral have no system role; their makers put its text at the top of the first turn.
            system, first, *rest = messages
            return self.render([Message(first.role, f"{system.content}\n\n{first.content}"), *rest])
        # A template that always opens a thinking block has no switch for it, so close the block at once.
        return f"{text}\n</think>\n\n" if text.rstrip().endswith("<think>") else text

    def _unusable(self, error: Exception) -> SetupError:
        return SetupError(f"{self._model}: its chat template failed ({error}). Choose another instruct model.")
