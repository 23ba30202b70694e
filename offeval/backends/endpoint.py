"""Talks to one OpenAI-compatible server.

It is built on urllib3 and not on OpenAI's client, which takes addresses, headers and proxies from the environment.
Here a request goes to the given address and nowhere else: no proxy, and no redirect.
"""

import ipaddress
import json
import math
import os
import re
import time
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar
from urllib.parse import quote

import urllib3

from offeval.backends.generation import Sample
from offeval.cases import Message
from offeval.errors import RequestError, SetupError, UnreachableError
from offeval.settings import Connection

Item = TypeVar("Item")
Answer = TypeVar("Answer")

OPENAI_HOST = "api.openai.com"
AZURE_SUFFIX = ".openai.azure.com"
DEFAULT_CONCURRENCY = 4
_RETRIED_STATUSES = (408, 409, 429, 500, 502, 503, 504)
_CUT_SHORT = ("length", "content_filter", "tool_calls")
_MAX_RETRY_AFTER_SECONDS = 120
_MAX_REPLY_BYTES = 100_000_000
_QUOTED_CHARACTERS = 300
# Servers that need no key are given a word such as `ollama` or `EMPTY`, which any reply may hold.
_PLACEHOLDER_KEY = re.compile(r"[A-Za-z]{0,11}|.{0,5}")


def host_of(url: str) -> str:
    return urllib3.util.parse_url(url).host or ""


def is_loopback(url: str) -> bool:
    host = host_of(url).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def same_server(first: str, second: str) -> bool:
    """Whether scheme, host and port are the same."""
    return first.lower().split("/")[:3] == second.lower().split("/")[:3]


def key_for(connection: Connection) -> str | None:
    """The usual variables hold keys for OpenAI and Azure, so no other host gets them unless the user says so."""
    host, secure = host_of(connection.base_url), connection.base_url.startswith("https:")
    usual = "OPENAI_API_KEY" if host == OPENAI_HOST else "AZURE_OPENAI_API_KEY" if host.endswith(AZURE_SUFFIX) else None
    variable = connection.api_key_env or (usual if secure else None)
    if variable is None:
        return None
    if not (key := os.environ.get(variable, "").strip()):
        # A name that does not look like one may be the key itself.
        name = variable if variable.isupper() else "named by apiKeyEnv or --api-key-env"
        raise SetupError(f"{connection.base_url} needs a key, but the environment variable {name} is not set. Set it.")
    return key


def concurrently(work: Callable[[Item], Answer], items: Sequence[Item], threads: int) -> list[Answer]:
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPool(min(threads, len(items))) as pool:  # its threads do not hold up Ctrl-C
        return list(pool.imap(work, items))


class _Retry(urllib3.Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        """Some servers send a fraction, which the standard does not allow."""
        if re.fullmatch(r"\s*\d{1,9}\.\d*\s*", retry_after):
            retry_after = str(math.ceil(float(retry_after)))
        try:
            return super().parse_retry_after(retry_after)
        except urllib3.exceptions.InvalidHeader:
            return 0


class Endpoint:
    def __init__(self, connection: Connection, key: str | None, *, offline: bool) -> None:
        self.url = connection.base_url
        if offline and not is_loopback(self.url):
            raise SetupError(f"--offline forbids {self.url}. Use a local model, or run without --offline.")
        if key and not (key.isascii() and key.isprintable()):
            raise SetupError(f"The key for {self.url} has characters that no key has. Check its variable.")
        self._connection = connection
        self._key = key
        self._pool = urllib3.PoolManager(maxsize=256)
        self._has_answered = False
        self._refused: frozenset[str] = frozenset()

    def chat(
        self, model: str, messages: Sequence[Message], *, timeout: float | None = None, **sampling: Any
    ) -> list[Sample]:
        """At least one sample, and at most `n`: some servers ignore it. A setting that is None is not sent."""
        body = {"model": model, "messages": [{"role": m.role, "content": m.content} for m in messages]}
        reply = self._post_chat(body, sampling, timeout, self._refused)
        try:
            samples = [
                Sample(choice["message"]["content"], choice.get("finish_reason") not in _CUT_SHORT)
                for choice in reply["choices"][: sampling.get("n") or 1]
                if isinstance(choice["message"]["content"], str)
            ]
            # A reply that was stopped before its first word is not an empty answer: it would pass any list of bans.
            samples = [sample for sample in samples if sample.text.encode().strip() or sample.complete]
        except (KeyError, TypeError, AttributeError, UnicodeEncodeError):
            samples = []
        if not samples:
            raise RequestError(
                f"{self.url} sent a reply with no text in it. If the model thinks first, raise --max-tokens."
            )
        return samples

    def embed(self, model: str, texts: Sequence[str]) -> list[list[float]]:
        reply = self._post("embeddings", {"model": model, "input": list(texts)}, None)
        try:
            vectors = {item["index"]: [float(x) for x in item["embedding"]] for item in reply["data"]}
            return [vectors[index] for index in range(len(texts))]
        except (KeyError, TypeError, ValueError) as error:
            raise RequestError(f"{self.url} did not send one vector for each text.") from error

    def _post_chat(
        self, body: dict[str, Any], sampling: dict[str, Any], timeout: float | None, refused: frozenset[str]
    ) -> Any:
        """Newer OpenAI models have another name for `max_tokens`, and some servers give one reply at a time."""
        sent = {name: value for name, value in sampling.items() if value is not None}
        if "max_tokens" in refused and "max_tokens" in sent:
            sent["max_completion_tokens"] = sent.pop("max_tokens")
        if "n" in refused or sent.get("n") == 1:
            sent.pop("n", None)
        try:
            reply = self._post("chat/completions", body | sent, timeout)
        except RequestError as error:
            suspect = "max_tokens" if "max_completion_tokens" in str(error) else "n"
            if error.status not in (400, 422, 500) or suspect not in sent:
                raise
            return self._post_chat(body, sampling, timeout, refused | {suspect})
        self._refused |= refused  # only now is it known that this was the cause
        return reply

    def _post(self, path: str, body: dict[str, Any], timeout: float | None) -> Any:
        url, headers = f"{self.url}/{path}", {}
        if version := self._connection.api_version:  # Azure's own routes
            url = f"{self.url}/openai/deployments/{quote(body['model'], safe='')}/{path}?api-version={quote(version)}"
        if self._key:
            headers = {"api-key": self._key} if version else {"Authorization": f"Bearer {self._key}"}
        seconds = timeout or self._connection.timeout
        retries = _Retry(
            total=self._connection.max_retries,
            read=False if timeout else None,  # a case's own time limit holds for its whole attempt
            allowed_methods=None,
            status_forcelist=_RETRIED_STATUSES,
            backoff_factor=0.5,
            retry_after_max=_MAX_RETRY_AFTER_SECONDS,
            raise_on_status=False,
        )
        try:
            response = self._pool.request(
                "POST",
                url,
                json=body,
                headers=headers,
                timeout=seconds,
                retries=retries,
                redirect=False,
                preload_content=False,
            )
            self._has_answered = True
            data = self._read(response, seconds)
        except urllib3.exceptions.HTTPError as error:
            raise self._transport_error(error, seconds) from None
        if response.status != 200:
            raise RequestError(self._status_message(response.status, data), response.status)
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError):
            raise RequestError(f"{self.url} sent a reply that is not JSON. Check the address.") from None
        self._refuse_echoed_key(reply)
        return reply

    def _refuse_echoed_key(self, reply: Any) -> None:
        """As it stands, the text would reach judges, the cache and outputs. With the key masked, a leak would pass."""
        if _PLACEHOLDER_KEY.fullmatch(self._key or "") or not isinstance(reply, dict):
            return
        if json.dumps(self._key)[1:-1] in json.dumps(reply.get("choices")):
            raise RequestError(f"{self.url} sent its own key back in a reply, which was discarded. Fix the server.")

    def _read(self, response: urllib3.BaseHTTPResponse, seconds: float) -> bytes:
        """urllib3's time limit starts again with every byte, so a reply that trickles needs one of its own."""
        data, deadline = bytearray(), time.monotonic() + seconds
        while chunk := response.read1(_MAX_REPLY_BYTES, decode_content=True):
            data += chunk
            if time.monotonic() > deadline or len(data) > _MAX_REPLY_BYTES:
                response.close()
                raise RequestError(f"{self.url} timed out after {seconds:g} s, or its reply has no end.")
        return bytes(data)

    def _transport_error(self, error: Exception, seconds: float) -> RequestError:
        cause = getattr(error, "reason", None) or error
        if isinstance(cause, urllib3.exceptions.ReadTimeoutError):
            return RequestError(f"{self.url} timed out after {seconds:g} s.")
        never_connected = isinstance(cause, urllib3.exceptions.ConnectTimeoutError | urllib3.exceptions.SSLError)
        kind = UnreachableError if never_connected and not self._has_answered else RequestError
        return kind(f"{self.url} cannot be reached ({self._without_key(str(cause.__cause__ or cause))}).")

    def _status_message(self, status: int, data: bytes) -> str:
        advice = " Check the key, and the variable that apiKeyEnv or --api-key-env names." * (status in (401, 403))
        if advice:  # these replies often quote part of the key
            return f"{self.url} answered HTTP {status}.{advice}"
        detail = data.decode(errors="replace")
        try:
            detail = str(json.loads(detail)["error"]["message"])
        except (ValueError, KeyError, TypeError, RecursionError):
            detail = detail if len(detail) <= _QUOTED_CHARACTERS else ""
        detail = " ".join(self._without_key(detail).encode(errors="replace").decode().split())
        return f"{self.url} answered HTTP {status}{f': {detail}' if detail else '.'}"

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text
