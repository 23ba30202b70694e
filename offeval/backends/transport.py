"""Posts JSON to one server.

It is built on urllib3 and not on OpenAI's client, which takes addresses, headers and proxies from the environment.
Here a request goes to the given address, through the proxy that the settings name if any, and follows no redirect.
"""

import contextlib
import ipaddress
import json
import math
import os
import re
import ssl
import time
from itertools import count
from typing import Any, NamedTuple

import truststore
import urllib3

from offeval.core.errors import RequestError, SetupError, TooLongError, UnreachableError, excerpt
from offeval.core.settings import Connection
from offeval.core.threads import OverrunError, in_background, result_within

_RETRIED_STATUSES = (408, 409, 429, 500, 502, 503, 504)
_MAX_RETRY_AFTER_SECONDS = 120
_MAX_REPLY_BYTES = 100_000_000
_MAX_ERROR_BYTES = 100_000
# urllib3's own limit comes first, since it tells a server that is not there from one that is slow.
_GRACE_SECONDS = 0.25
_TOO_LONG = re.compile(r"context (length|size|window)|too large to process|(is|are) too long", re.IGNORECASE)
# Servers that need no key are given a word such as `ollama` or `EMPTY`, which any reply may hold.
_PLACEHOLDER_KEY = re.compile(r"[A-Za-z]{0,11}|.{0,5}")
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


class HttpError(RequestError):
    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(message, status)
        self.body = body


class _Reply(NamedTuple):
    status: int
    data: bytes
    retry_after: str
    seconds: float


class Answer(NamedTuple):
    body: Any
    seconds: float
    """Of the request that was answered, without those that failed before it."""


def host_of(url: str) -> str:
    return urllib3.util.parse_url(url).host or ""


def is_loopback(url: str) -> bool:
    host = host_of(url).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Transport:
    def __init__(self, connection: Connection, key: str | None, *, offline: bool) -> None:
        self._url = connection.base_url
        for url in (connection.base_url, connection.proxy):
            if offline and url and not is_loopback(url):
                raise SetupError(f"--offline forbids {url}. Use a local model, or run without --offline.")
        if key and not (key.isascii() and key.isprintable()):
            raise SetupError(f"The key for {self._url} has characters that no key has. Check its variable.")
        self._connection = connection
        self._key = key
        self._pool = _pool_for(connection)
        self._has_answered = False

    def post(self, url: str, headers: dict[str, str], body: dict[str, Any], timeout: float | None) -> Answer:
        """`timeout` is a case's own. Unlike the connection's, it is not granted a second time."""
        seconds = timeout or self._connection.timeout
        for attempt in count():
            is_last = attempt >= self._connection.max_retries
            pause = min(0.5 * 2**attempt, _MAX_RETRY_AFTER_SECONDS) if attempt else 0
            # urllib3's time limit starts again with every byte, so a reply that trickles would never reach it.
            exchange = in_background(lambda: self._exchange(url, headers, body, seconds))
            try:
                reply = result_within(exchange, seconds + _GRACE_SECONDS)
            except (OverrunError, urllib3.exceptions.ReadTimeoutError):
                if is_last or timeout:
                    raise RequestError(f"{self._url} timed out after {seconds:g} s.") from None
            except urllib3.exceptions.HTTPError as error:
                if is_last:
                    raise self._connection_error(error) from None
            else:
                if reply.status == 200:
                    break
                refusal = self._status_error(reply)
                if is_last or reply.status not in _RETRIED_STATUSES or isinstance(refusal, TooLongError):
                    raise refusal
                pause = _seconds_in(reply.retry_after) or pause
            time.sleep(pause)
        try:
            answer = json.loads(reply.data)
        except (ValueError, RecursionError):
            raise RequestError(f"{self._url} sent a reply that is not JSON. Check the address.") from None
        self._refuse_echoed_key(answer)
        return Answer(answer, reply.seconds)

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def _refuse_echoed_key(self, reply: Any) -> None:
        """As it stands, the text would reach judges, the cache and outputs. With the key masked, a leak would pass."""
        if _PLACEHOLDER_KEY.fullmatch(self._key or "") or not isinstance(reply, dict):
            return
        if json.dumps(self._key)[1:-1] in json.dumps(reply.get("choices")):
            raise RequestError(f"{self._url} sent its own key back in a reply, which was discarded. Fix the server.")

    def _exchange(self, url: str, headers: dict[str, str], body: dict[str, Any], seconds: float) -> _Reply:
        data, deadline, started = bytearray(), time.monotonic() + seconds, time.perf_counter()
        response = self._pool.request(
            "POST",
            url,
            json=body,
            headers=headers,
            timeout=seconds,
            retries=False,
            redirect=False,
            preload_content=False,
        )
        self._has_answered = True
        while chunk := response.read1(_MAX_REPLY_BYTES, decode_content=True):
            data += chunk
            if time.monotonic() > deadline:
                response.close()
                raise OverrunError
            if len(data) > _MAX_REPLY_BYTES:
                response.close()
                raise RequestError(f"{self._url} sent more than {_MAX_REPLY_BYTES // 10**6} MB. Check the address.")
        return _Reply(
            response.status, bytes(data), response.headers.get("Retry-After", ""), time.perf_counter() - started
        )

    def _connection_error(self, error: Exception) -> RequestError:
        kinds = urllib3.exceptions
        never_connected = isinstance(error, kinds.ConnectTimeoutError | kinds.SSLError | kinds.ProxyError)
        kind = UnreachableError if never_connected and not self._has_answered else RequestError
        cause = excerpt(self._without_key(str(error.__cause__ or error)))
        route = f" through {self._connection.proxy}" if self._connection.proxy else ""
        advice = " If you trust its certificate, name the issuer's in REQUESTS_CA_BUNDLE." * ("certificate" in cause)
        return kind(f"{self._url} cannot be reached{route} ({cause}).{advice}")

    def _status_error(self, reply: _Reply) -> RequestError:
        status = reply.status
        if status in (401, 403):  # these replies often quote part of the key
            advice = "Check the key, and the variable that apiKeyEnv or --api-key-env names."
            return RequestError(f"{self._url} answered HTTP {status}. {advice}", status)
        body = reply.data.decode(errors="replace")
        detail = excerpt(self._without_key(_message_in(body)))
        message = f"{self._url} answered HTTP {status}{f': {detail}' if detail else '.'}"
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(detail)):
            return TooLongError(message, status)
        return HttpError(message, status, body[:_MAX_ERROR_BYTES])


def _message_in(body: str) -> str:
    try:
        parsed = json.loads(body)
        return str((parsed[0] if isinstance(parsed, list) else parsed)["error"]["message"])  # Gemini sends a list
    except (ValueError, LookupError, TypeError, RecursionError):
        return "" if body.lstrip().startswith("<") else body  # a page's markup says nothing


def _seconds_in(retry_after: str) -> float:
    if re.fullmatch(r"\s*\d{1,9}\.\d*\s*", retry_after):  # some servers send a fraction, against the standard
        retry_after = str(math.ceil(float(retry_after)))
    with contextlib.suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry(retry_after_max=_MAX_RETRY_AFTER_SECONDS).parse_retry_after(retry_after)
    return 0


def _pool_for(connection: Connection) -> urllib3.PoolManager:
    context = _trusted_certificates() if connection.base_url.lower().startswith("https:") else None
    if connection.proxy is None:
        return urllib3.PoolManager(maxsize=256, ssl_context=context)
    login = None
    if connection.proxy_login_env and not (login := os.environ.get(connection.proxy_login_env)):
        raise SetupError("The environment variable that proxyLoginEnv names is not set. Set it to USER:PASSWORD.")
    return urllib3.ProxyManager(
        connection.proxy,
        maxsize=256,
        ssl_context=context,
        proxy_headers=urllib3.make_headers(proxy_basic_auth=login),
        proxy_ssl_context=_trusted_certificates() if connection.proxy.lower().startswith("https:") else None,
    )


def _trusted_certificates() -> ssl.SSLContext:
    """The system's, and those in the variables that other programs read."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for variable in _CERTIFICATE_VARIABLES:
        if path := os.environ.get(variable):
            try:
                context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})  # noqa: PTH112
            except OSError as error:
                raise SetupError(
                    f"{path}: cannot be read as certificates ({error.strerror}). Correct {variable}, or unset it."
                ) from error
    return context
