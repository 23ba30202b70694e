"""Asks an OpenAI-compatible server for replies and vectors, and allows for the ways in which such servers differ."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from offeval.backends.generation import Completion
from offeval.backends.transport import Answer, HttpError, Transport, host_of
from offeval.core.cases import Message
from offeval.core.errors import OutOfTokensError, RequestError, SetupError, TooLongError, excerpt
from offeval.core.settings import Connection
from offeval.core.usage import Tokens

OPENAI_HOST = "api.openai.com"
AZURE_SUFFIX = ".openai.azure.com"
DEFAULT_CONCURRENCY = 4
_AZURE_SUFFIXES = (
    AZURE_SUFFIX,
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
    ".api.cognitive.microsoft.com",
    ".openai.azure.us",
    ".openai.azure.cn",
)
_AZURE_V1 = "/openai/v1"
_CUT_SHORT = ("length", "content_filter", "tool_calls")
_SMALLEST_WINDOW = 500
_PADDING = " and so on" * 8
# Tokenizers join letters, but many give each digit, sign and Chinese character a token of its own.
_TOKEN = re.compile(r"[A-Za-z]{1,5}|[À-ԯ]{1,3}|\S|\n| (?=\d)")


def same_server(first: str, second: str) -> bool:
    """Whether scheme, host and port are the same."""
    return first.lower().split("/")[:3] == second.lower().split("/")[:3]


def key_for(connection: Connection) -> str | None:
    """The usual variables hold keys for OpenAI and Azure, so no other host gets them unless the user says so."""
    host, secure = host_of(connection.base_url), connection.base_url.startswith("https:")
    is_azure = host.endswith(_AZURE_SUFFIXES)
    usual = "OPENAI_API_KEY" if host == OPENAI_HOST else "AZURE_OPENAI_API_KEY" if is_azure else None
    variable = connection.api_key_env or (usual if secure else None)
    if variable is None:
        return None
    if not (key := os.environ.get(variable, "").strip()):
        # A name that does not look like one may be the key itself.
        name = variable if variable.isupper() else "named by apiKeyEnv or --api-key-env"
        raise SetupError(f"{connection.base_url} needs a key, but the environment variable {name} is not set. Set it.")
    return key


class Endpoint:
    def __init__(self, connection: Connection, key: str | None, *, offline: bool) -> None:
        self.url = connection.base_url
        self.refused: set[str] = set()
        """The sampling settings that the server does not take as they are."""
        self._api_version = connection.api_version
        self._key = key
        self._transport = Transport(connection, key, offline=offline)

    def chat(
        self,
        model: str,
        messages: Sequence[Message],
        *,
        timeout: float | None = None,
        window: int | None = None,
        **sampling: Any,
    ) -> list[Completion]:
        """At least one sample, and at most `n`: some servers ignore it. A setting that is None is not sent."""
        reply, seconds = self._post_chat(model, messages, sampling, timeout, frozenset(self.refused))
        try:
            choices = reply["choices"][: sampling.get("n") or 1]
            samples = [
                Completion(choice["message"]["content"], choice.get("finish_reason") not in _CUT_SHORT)
                for choice in choices
                if isinstance(choice["message"].get("content"), str) and not choice["message"].get("refusal")
            ]
            # A reply that was stopped before its first word is not an empty answer: it would pass any list of bans.
            samples = [sample for sample in samples if sample.text.encode().strip() or sample.complete]
        except (KeyError, TypeError, AttributeError, UnicodeEncodeError):
            raise RequestError(f"{self.url} sent a reply with no text in it.") from None
        self._check_all_was_read(model, messages, reply, timeout, window)
        if not samples:
            raise self._why_no_text(choices)
        return [replace(sample, seconds=seconds, tokens=_tokens(reply)) for sample in samples]

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        reply = self._post("embeddings", {"model": model, "input": list(texts)}, None).body
        try:
            vectors = {item["index"]: [float(x) for x in item["embedding"]] for item in reply["data"]}
            return [vectors[index] for index in range(len(texts))]
        except (KeyError, TypeError, ValueError) as error:
            raise RequestError(f"{self.url} did not send one vector for each text.") from error

    def _why_no_text(self, choices: list[dict[str, Any]]) -> RequestError:
        for choice in choices:
            if refusal := choice["message"].get("refusal"):
                return RequestError(f"the model refused to answer: {excerpt(str(refusal))}")
            match choice.get("finish_reason"):
                case "length":
                    return OutOfTokensError("the model reached its limit on tokens before it began to answer.")
                case "content_filter":
                    return RequestError(f"the content filter of {self.url} withheld the reply.")
                case "tool_calls":
                    return RequestError("the model called a tool, and gave no text.")
        return RequestError(f"{self.url} sent a reply with no text in it.")

    def _check_all_was_read(
        self, model: str, messages: Sequence[Message], reply: dict[str, Any], timeout: float | None, window: int | None
    ) -> None:
        """Ollama drops the start of a prompt that is beyond its context, and only the count of tokens shows it."""
        read, is_ollama = _usage(reply, "prompt_tokens"), reply.get("system_fingerprint") == "fp_ollama"
        advice = "Give the server a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
        if _may_be_cut(messages, read, drops_turns=is_ollama) and read == self._read_if_longer(
            model, messages, timeout
        ):
            raise TooLongError(f"{self.url} read only {read:,} tokens of the prompt, and dropped the rest. {advice}.")
        # It also drops the start to make room for a long reply.
        if is_ollama and window and read + _usage(reply, "completion_tokens") > window:
            raise TooLongError(
                f"the prompt and the reply outgrew a window of {window:,} tokens. {advice}, and set "
                "`openai.judgeWindow` to it."
            )

    def _read_if_longer(self, model: str, messages: Sequence[Message], timeout: float | None) -> int | None:
        """A server that reads everything counts more tokens once the first turn is longer."""
        first = next((index for index, message in enumerate(messages) if message.role != "system"), 0)
        longer = [replace(m, content=m.content + _PADDING * (index == first)) for index, m in enumerate(messages)]
        try:
            reply = self._post_chat(model, longer, {"max_tokens": 1}, timeout, frozenset(self.refused)).body
        except RequestError as error:
            if isinstance(error, TooLongError) or error.status == 400:  # a server that refuses does not cut
                return None
            raise
        return _usage(reply, "prompt_tokens")

    def _post_chat(
        self,
        model: str,
        messages: Sequence[Message],
        sampling: dict[str, Any],
        timeout: float | None,
        refused: frozenset[str],
    ) -> Answer:
        sent = {name: value for name, value in sampling.items() if value is not None and name not in refused}
        if "max_tokens" in refused and sampling.get("max_tokens"):  # newer OpenAI models have another name for it
            sent["max_completion_tokens"] = sampling["max_tokens"]
        if sent.get("n") == 1:
            del sent["n"]
        body = {"model": model, "messages": [{"role": m.role, "content": m.content} for m in messages]}
        try:
            reply = self._post("chat/completions", body | sent, timeout)
        except HttpError as error:
            if (suspect := _refused_setting(error, sent)) is None:
                raise
            return self._post_chat(model, messages, sampling, timeout, refused | {suspect})
        self.refused.update(refused)  # only now is it known that these were the cause
        return reply

    def _post(self, path: str, body: dict[str, Any], timeout: float | None) -> Answer:
        url, headers, version = f"{self.url}/{path}", {}, self._api_version
        if version and not self.url.endswith(_AZURE_V1):  # Azure's dated routes
            root, deployment = self.url.removesuffix("/openai"), quote(body["model"], safe="")
            url = f"{root}/openai/deployments/{deployment}/{path}?api-version={quote(version)}"
        if self._key:
            headers = {"api-key": self._key} if version else {"Authorization": f"Bearer {self._key}"}
        return self._transport.post(url, headers, body, timeout)


def _refused_setting(error: HttpError, sent: dict[str, Any]) -> str | None:
    if error.status not in (400, 422, 500):
        return None
    suspects = {
        "max_tokens": "max_completion_tokens" in error.body,
        "seed": "seed" in error.body,  # Gemini and Mistral know no such field
        # Reasoning models take only their own. One that is merely out of range is the user's to correct.
        "temperature": "temperature" in error.body and (sent.get("temperature", 0) <= 1 or "support" in error.body),
        "n": True,  # some servers give one reply at a time, and do not say so
    }
    return next((name for name, is_suspect in suspects.items() if is_suspect and name in sent), None)


def _usage(reply: Any, kind: str) -> int:
    """0 if the server does not say."""
    try:
        return int(reply["usage"][kind])
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0


def _tokens(reply: Any) -> Tokens | None:
    """Some servers that do not count send zeros."""
    read, written = _usage(reply, "prompt_tokens"), _usage(reply, "completion_tokens")
    is_counted = 0 < read < 2**53 and 0 <= written < 2**53 and reply["usage"].get("completion_tokens") is not None
    return Tokens(input=read, output=written) if is_counted else None


def _may_be_cut(messages: Sequence[Message], read: int, *, drops_turns: bool) -> bool:
    text = "\n".join(message.content for message in messages)
    if not read or generous_count(text) < _SMALLEST_WINDOW:
        return False
    if drops_turns and sum(message.role != "system" for message in messages) > 1:
        return True
    # What is kept is the whole context or half of it, within a few tokens, and contexts are round numbers.
    is_round = any((read + 1) % step <= 5 for step in (250, 256))
    return read >= _SMALLEST_WINDOW // 2 and (is_round or read < least_count(text))


def generous_count(text: str) -> int:
    return len(_TOKEN.findall(text))


def least_count(text: str) -> int:
    return len(text.split())
