"""Reads conversations and replies, as the chat APIs and the tools built on them write them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from offeval.core.cases import Message
from offeval.inputs.cells import as_text
from offeval.inputs.columns import is_plain_answer
from offeval.inputs.fields import structure_of

_SPELLINGS = {
    "system": ("system", "developer"),
    "user": ("user", "human", "customer"),
    "assistant": ("assistant", "ai", "gpt", "model", "bot", "chatbot", "agent"),
    "tool": ("tool", "function", "observation"),
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings}
_CALLS = ("tool_use", "_call")  # how their types end
_RESULTS = ("tool_result", "function_call_output")
_REASONING = ("reasoning", "thinking", "redacted_thinking")


class Turn(NamedTuple):
    role: str
    text: str = ""
    calls: tuple[str, ...] = ()
    """The tools that it calls."""
    attachments: tuple[str, ...] = ()
    """The kind of each part that is not text, such as an image."""

    @property
    def message(self) -> Message:
        notes = [*(f"[{kind}]" for kind in self.attachments), *(f"[calls {call}]" for call in self.calls)]
        return Message(self.role, "\n".join(filter(None, (self.text, *notes))))


_UNREADABLE = Turn("")


def read_conversation(cell: Any) -> list[Turn]:
    """Empty if the cell holds no conversation."""
    value = structure_of(cell)
    if isinstance(value, Mapping) and isinstance(value.get("messages"), list):  # a whole request
        system = _turn({"role": "system", "content": value["system"]}) if value.get("system") else None
        turns = read_conversation(value["messages"])
        return [system, *turns] if system and turns else turns
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):  # LangChain logs a batch of one
        value = value[0]
    if not isinstance(value, list):
        return []
    found = [_turn(item) or _UNREADABLE for item in value]
    return found if _UNREADABLE not in found or any(turn.role in _SPELLINGS for turn in found) else []


def fault_in(turns: Sequence[Turn], column: str) -> str | None:
    if _UNREADABLE not in turns:
        return None
    return f"turn {turns.index(_UNREADABLE) + 1} of `{column}` is not a message. Give it a `role` and a `content`."


def read_question(cell: Any) -> list[Turn]:
    if turns := read_conversation(cell):
        return turns
    text = None if cell in ({}, []) else as_text(cell)
    return [Turn("user", text)] if text and text.strip() else []


def as_prompt(turns: Sequence[Turn]) -> tuple[Message, ...]:
    return tuple(turn.message for turn in turns)


def is_answered(turns: Sequence[Turn]) -> bool:
    return bool(turns) and turns[-1].role == "assistant"


def without_answer(turns: Sequence[Turn]) -> Sequence[Turn]:
    return turns[: _start_of_answer(turns)]


def answer_of(turns: Sequence[Turn], column: str) -> str:
    """Raises ValueError with the cause. An earlier turn is never taken: it answers another question."""
    if fault := fault_in(turns, column):
        raise ValueError(fault)
    if not is_answered(turns):
        ending = "a tool's result" if turns and turns[-1].role == "tool" else "a turn that is not the assistant's"
        raise ValueError(f"`{column}` ends on {ending}, so it has no answer. Add the answer, or remove the last turn.")
    answer = turns[_start_of_answer(turns) :]
    text = "\n\n".join(turn.text for turn in answer if turn.text)
    if not text.strip() and any(turn.calls or turn.attachments for turn in answer):
        kind = "a call to a tool" if any(turn.calls for turn in answer) else "an attachment"
        raise ValueError(f"`{column}` ends on {kind}, with no text to score. Add the answer that followed it.")
    return text


def _start_of_answer(turns: Sequence[Turn]) -> int:
    """An assistant may send several messages in a row."""
    start = len(turns)
    while start and turns[start - 1].role == "assistant":
        start -= 1
    return start


def unwrapped(cell: Any, column: str) -> Any:
    """The assistant's words if the cell is a reply or a conversation, or else the cell. Raises ValueError."""
    if isinstance(cell, str) and is_plain_answer(column):
        return cell  # a model may have been asked to write such JSON
    value = given = structure_of(cell)
    if isinstance(value, Mapping):
        if value.keys() >= {"status_code", "body"}:  # OpenAI's batches
            value = value["body"]
            if not (isinstance(value, Mapping) and value.keys() & {"choices", "output"}):
                return None
        if "choices" in value and ("model" in value or _are_choices(value["choices"])):
            value = value["choices"]
            if value == []:  # the request failed
                return None
        elif value.get("object") == "response":
            value = value.get("output")
    if _are_choices(value):
        if len(value) > 1:
            raise ValueError(f"`{column}` holds {len(value)} replies. Name one with dots, as in `choices.0.message`.")
        value = {"role": "assistant", **value[0]["message"]}
    turns = read_conversation(value) or read_conversation([value])
    if value is given and is_plain_answer(column) and (_UNREADABLE in turns or not any(turn.text for turn in turns)):
        return cell  # a call to a tool may be the answer, to be compared as JSON
    if len(turns) > 1 and {turn.role for turn in turns} <= _SPELLINGS.keys():
        return answer_of(turns, column)
    is_reply = any(turn.role == "assistant" for turn in turns)
    return answer_of(turns, column) if is_reply or (turns and not is_plain_answer(column)) else cell


def _are_choices(value: Any) -> bool:
    def is_choice(item: Any) -> bool:
        message = item.get("message") if isinstance(item, Mapping) else None
        return isinstance(message, Mapping) and bool(message.keys() & {"content", "tool_calls"})

    return isinstance(value, list) and bool(value) and all(map(is_choice, value))


def _turn(item: Any) -> Turn | None:
    if not isinstance(item, Mapping):
        return None
    kind = str(item.get("type"))
    if kind == "constructor" and isinstance(item.get("id"), list) and item["id"]:  # LangChain names the class
        kind, item = str(item["id"][-1]).partition("Message")[0], _object(item.get("kwargs"))
    elif isinstance(item.get("data"), Mapping) and "content" not in item:
        item = item["data"]
    elif not item.get("role") and (kind in (*_RESULTS, *_REASONING) or kind.endswith(_CALLS)):  # OpenAI's Responses
        return _of_parts("assistant", [item])
    written = item.get("role")
    role = _ROLES.get(str(written or item.get("from") or kind).strip().lower(), written)
    keys = [key for key in ("value" if "from" in item else "content", "content", "parts") if key in item]
    if not isinstance(role, str) or not (
        keys or item.get("tool_calls") or item.get("function_call") or item.get("refusal")
    ):
        return None
    content = item[keys[0]] if keys else None
    if isinstance(content, Mapping) and "tool_calls" in content:  # Ragas
        item, content = content, content.get("text")
    parts = content if isinstance(content, list) else [content]
    turn = _of_parts(role, [*parts, item.get("refusal")])
    calls = item.get("tool_calls") or item.get("function_call") or []
    return turn._replace(calls=turn.calls or tuple(map(_call, calls if isinstance(calls, list) else [calls])))


def _of_parts(role: str, parts: Sequence[Any]) -> Turn:
    texts: list[str] = []
    results: list[str] = []
    calls: list[str] = []
    attachments: list[str] = []
    for part in parts:
        kind = _object(part).get("type")
        if kind in _REASONING or _object(part).get("thought") is True:
            continue
        if str(kind).endswith(_CALLS):
            calls.append(_call(part))
        elif kind in _RESULTS:
            result = part.get("content", part.get("output"))
            results.append(_of_parts("tool", result if isinstance(result, list) else [result]).message.content)
        elif words := [text for key in ("text", "refusal") if isinstance(text := _object(part).get(key), str)]:
            texts.append(words[0])
        elif isinstance(kind, str) and role != "tool":
            attachments.append(kind.removeprefix("input_").removesuffix("_url"))
        else:
            texts.append(as_text(part) or "")
    is_result = bool(results) and not any(texts)  # Anthropic sends results as the user
    text = "\n".join(filter(None, results + texts))
    return Turn("tool" if is_result else role, text, tuple(calls), tuple(attachments))


def _call(call: Any) -> str:
    fields = _object(_object(call).get("function")) or _object(call)
    arguments = fields.get("arguments") or fields.get("args") or fields.get("input")
    return f"{fields.get('name') or fields.get('function') or 'a tool'}({as_text(arguments) or ''})"


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
