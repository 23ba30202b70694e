"""Sets a model's reasoning apart from its answer."""

import re
from typing import NamedTuple

_NAMES = "think|thinking|thought|reasoning|reflection|scratchpad|seed:think"
_OPENING = re.compile(rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>", re.IGNORECASE)
_CLOSING = re.compile(rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>", re.IGNORECASE)
_WRAPPED_ANSWER = re.compile(r"<answer>(.*)</answer>|<\|begin_of_solution\|>(.*)<\|end_of_solution\|>", re.DOTALL)
# gpt-oss writes on channels. A server that drops its special tokens leaves "analysis...assistantfinal...".
_CHANNELS = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>|analysis(?=\S.*assistantfinal)", re.DOTALL)
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final[^<]{0,20}(?:<\|constrain\|>\w+)?<\|message\|>|assistantfinal")
_CHANNEL_MARKS = re.compile(r"<\|start\|>assistant|<\|channel\|>\w+|<\|(?:message|end|return)\|>")


class Split(NamedTuple):
    answer: str
    """Empty if the reasoning never ended."""
    reasoning: str | None = None


def split_reasoning(response: str) -> Split:
    if channels := _CHANNELS.match(response):
        reasoning, *answers = _FINAL_CHANNEL.split(response[channels.end() if channels[0] == "analysis" else 0 :], 1)
        answer, reasoning = (_CHANNEL_MARKS.sub("", text).strip() for text in ("".join(answers), reasoning))
        return Split(answer, reasoning or None)
    thoughts, pieces, position = [], [], 0
    opening, closing = _tag(_OPENING, response, 0), _tag(_CLOSING, response, 0)
    # A chat template may have put the opening tag in the prompt.
    if closing and (not opening or closing.start() < opening.start()):
        thoughts.append(response[: closing.start()])
        position = closing.end()
    while opening := _tag(_OPENING, response, position):
        closing = _tag(_CLOSING, response, opening.end())
        # In the middle of a line, a tag that is never closed is only being talked about.
        if not closing and response[position : opening.start()].rpartition("\n")[2].strip():
            break
        pieces.append(response[position : opening.start()])
        thoughts.append(response[opening.end() : closing.start() if closing else None])
        position = closing.end() if closing else len(response)
    if not thoughts:
        return Split(response)
    answer = "".join([*pieces, response[position:]]).strip()
    if wrapped := _WRAPPED_ANSWER.fullmatch(answer):
        answer = wrapped[wrapped.lastindex or 0].strip()
    return Split(answer, "\n\n".join(filter(None, map(str.strip, thoughts))))


def _tag(pattern: re.Pattern[str], text: str, start: int) -> re.Match[str] | None:
    """The next one that is not quoted as code."""
    tags = pattern.finditer(text, start)
    return next((tag for tag in tags if not text[tag.start() - 1 : tag.start()] == text[tag.end() :][:1] == "`"), None)
