"""Sets a model's reasoning apart from its answer."""

import re
from typing import NamedTuple

_NAMES = "think|thinking|thought|reasoning|reflection|scratchpad|seed:think"
_TAG = re.compile(rf"</?(?:{_NAMES})>|\[/?THINK\]|◁/?think▷|<\|(?:begin|end)_of_thought\|>", re.IGNORECASE)
_WRAPPED_ANSWER = re.compile(r"<answer>(.*)</answer>|<\|begin_of_solution\|>(.*)<\|end_of_solution\|>", re.DOTALL)
_JSON_START = re.compile(r'[\s\[]*\{\s*"|\s*\[\s*"')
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
    opening = None
    is_in_code, read = False, 0
    for tag in _TAG.finditer(response):
        is_in_code ^= not opening and response.count("```", read, tag.start()) % 2 == 1
        read = tag.end()
        name = tag[0].lower()
        if is_in_code or _is_mentioned(tag, is_inside=opening is not None and _is_closing(name)):
            continue
        if not opening and not _is_closing(name):
            if _JSON_START.match(response, position):  # the tag is data within the answer
                break
            opening = tag
        elif opening and name.replace("/", "").replace("end_", "begin_") == opening[0].lower() and _is_closing(name):
            pieces.append(response[position : opening.start()])
            thoughts.append(response[opening.end() : tag.start()])
            opening, position = None, tag.end()
        elif not opening and not thoughts:  # a chat template has put the opening tag in the prompt
            thoughts.append(response[: tag.start()])
            position = tag.end()
    # In the middle of a sentence, a tag that is never closed is only being talked about.
    if opening and response[position : opening.start()].rpartition("\n")[2].strip()[-1:] in ".!?":
        pieces.append(response[position : opening.start()])
        thoughts.append(response[opening.end() :])
        position = len(response)
    if not thoughts:
        return Split(response)
    answer = "".join([*pieces, response[position:]]).strip()
    if wrapped := _WRAPPED_ANSWER.fullmatch(answer):
        answer = wrapped[wrapped.lastindex or 0].strip()
    return Split(answer, "\n\n".join(filter(None, map(str.strip, thoughts))))


def _is_closing(tag: str) -> bool:
    return "/" in tag or "end_" in tag


def _is_mentioned(tag: re.Match[str], *, is_inside: bool) -> bool:
    """Whether it is quoted as code or, unless it closes reasoning that is under way, is a word of a sentence."""
    before, after = tag.string[max(0, tag.start() - 2) : tag.start()], tag.string[tag.end() : tag.end() + 2]
    is_word = re.fullmatch(r"\w ", before) and re.match(r" [a-z]|[.,]", after)
    return before[-1:] == after[:1] == "`" or bool(is_word and not is_inside)
