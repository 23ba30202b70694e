"""What could reach the network, told from the settings alone."""

import os
from collections.abc import Iterator

from offeval.backends.endpoint import key_for
from offeval.backends.transport import host_of, is_loopback
from offeval.core.errors import SetupError
from offeval.core.settings import Connection, Settings
from offeval.doctor.diagnosis import Diagnosis


def examine_network(settings: Settings) -> Iterator[Diagnosis]:
    servers = [(f"providers.{name}", "prompts", connection) for name, connection in settings.providers.items()]
    if settings.openai:
        servers.append(("openai", "questions, references and responses", settings.openai.connection))
    if settings.offline:
        yield Diagnosis("ok", "A run contacts no other machine: `offline` is set")
    elif all(is_loopback(url) for _, _, each in servers for url in (each.base_url, each.proxy) if url):
        yield Diagnosis("ok", "A run contacts no other machine, unless --base-url or --ray names one")
    for key, sent, connection in servers:
        yield from _examine_server(key, sent, connection, offline=settings.offline)

    code = {"function": settings.function, "command": settings.command, "evaluators": settings.evaluators}
    if named := [f"`{key}`" for key, value in code.items() if value]:
        yield Diagnosis(
            "note", f"Your own code ({', '.join(named)}) can reach whatever it likes, even under `offline`."
        )
    hub = "the host in HF_ENDPOINT" if os.environ.get("HF_ENDPOINT") else "huggingface.co"
    yield Diagnosis("note", f"`offeval models pull` downloads from {hub}. There is no telemetry or update check.")


def _examine_server(key: str, sent: str, connection: Connection, *, offline: bool) -> Iterator[Diagnosis]:
    host = host_of(connection.base_url)  # the rest of an address can hold a secret
    if connection.proxy:
        yield Diagnosis("note", f"`{key}` is reached through the proxy {host_of(connection.proxy)}")
    if is_loopback(connection.base_url):
        yield Diagnosis("ok", f"`{key}` names a server on this machine ({host})")
    elif offline:
        yield Diagnosis("ok", f"`{key}` names {host}, which `offline` forbids")
        return
    else:
        plain = ", unencrypted" if connection.base_url.lower().startswith("http:") else ""
        yield Diagnosis("note", f"`{key}` lets a run send {sent} to {host}{plain}. `offline: true` forbids that.")
    try:
        key_for(connection)
    except SetupError as error:
        yield Diagnosis("problem", str(error))
