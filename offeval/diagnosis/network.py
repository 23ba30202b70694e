"""What could reach the network, told from the settings alone."""

import os
from collections.abc import Iterator

from offeval.backends.endpoint import key_for
from offeval.backends.transport import host_of, is_loopback
from offeval.diagnosis.finding import Finding
from offeval.errors import SetupError
from offeval.settings import Connection, Settings


def examine_network(settings: Settings) -> Iterator[Finding]:
    servers = [(f"providers.{name}", "prompts", connection) for name, connection in settings.providers.items()]
    if settings.openai:
        servers.append(("openai", "questions, references and responses", settings.openai.connection))
    if settings.offline:
        yield Finding("ok", "A run contacts no other machine: `offline` is set")
    elif all(is_loopback(url) for _, _, each in servers for url in (each.base_url, each.proxy) if url):
        yield Finding("ok", "A run contacts no other machine, unless --base-url or --ray names one")
    for key, sent, connection in servers:
        yield from _examine_server(key, sent, connection, offline=settings.offline)

    code = {"function": settings.function, "command": settings.command, "evaluators": settings.evaluators}
    if named := [f"`{key}`" for key, value in code.items() if value]:
        yield Finding("note", f"Your own code ({', '.join(named)}) can reach whatever it likes, even under `offline`.")
    hub = "the host in HF_ENDPOINT" if os.environ.get("HF_ENDPOINT") else "huggingface.co"
    yield Finding("note", f"`offeval models pull` downloads from {hub}. There is no telemetry or update check.")


def _examine_server(key: str, sent: str, connection: Connection, *, offline: bool) -> Iterator[Finding]:
    host = host_of(connection.base_url)  # the rest of an address can hold a secret
    if connection.proxy:
        yield Finding("note", f"`{key}` is reached through the proxy {host_of(connection.proxy)}")
    if is_loopback(connection.base_url):
        yield Finding("ok", f"`{key}` names a server on this machine ({host})")
    elif offline:
        yield Finding("ok", f"`{key}` names {host}, which `offline` forbids")
        return
    else:
        plain = ", unencrypted" if connection.base_url.lower().startswith("http:") else ""
        yield Finding("note", f"`{key}` lets a run send {sent} to {host}{plain}. `offline: true` forbids that.")
    try:
        key_for(connection)
    except SetupError as error:
        yield Finding("problem", str(error))
