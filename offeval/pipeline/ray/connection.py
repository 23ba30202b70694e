"""Starts a Ray cluster on this machine, or joins one, without letting Ray contact any other host."""

import importlib.util
import logging
import os
import re
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from unittest.mock import patch

from offeval.core.errors import InputError, SetupError

LOCAL = "local"
_ADDRESS = re.compile(r"local|auto|(?:[\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5}")

# Ray reads these as it is imported, and the processes that it starts inherit them.
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name this holds on Linux too. Ray then takes the loopback address for a node that it starts, listens
    # only there, and does not look for its own address by way of a public DNS server. A driver that joins a cluster
    # still takes its node's address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, Ray would upload the working folder and install packages for each worker.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Otherwise a stray call after the end of a run would start a cluster without these settings.
    "RAY_ENABLE_AUTO_CONNECT": "0",
}
_CONNECT_SECONDS = 10
_OBJECT_STORE_BYTES = 1 << 29  # only a few batches for each worker are ever in it


def check_address(address: str, *, offline: bool) -> None:
    if importlib.util.find_spec("ray") is None:
        raise SetupError("--ray needs Ray. Install it with `pip install 'offeval[ray]'`.")
    if not _ADDRESS.fullmatch(address):
        raise InputError(
            f"--ray: `{address}` is not a cluster's address. Give HOST:PORT or `auto`, on a machine of that cluster; "
            "or no address, to use this machine alone."
        )
    if offline and address != LOCAL:
        from offeval.backends.transport import is_loopback

        if not is_loopback(f"http://{address}"):
            raise SetupError(f"--offline forbids the cluster at {address}. Use --ray with no address.")
    if ":" in address:  # Ray itself would go on trying for minutes
        host, _, port = address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        except (OSError, ValueError, OverflowError) as error:
            raise SetupError(f"No Ray cluster answers at {address} ({error}). Check `ray status`.") from error


@contextmanager
def confined() -> Iterator[None]:
    """While this lasts, a node that this process starts keeps to the loopback address."""
    with patch.dict(os.environ, _ENVIRONMENT):
        from ray._private import node, ray_constants

        # The API server starts even with the dashboard and usage reports off, and asks the metadata addresses of three
        # clouds where it is. Ray has no switch for that. If a later Ray renames these, `patch` raises and none starts.
        with (
            patch.object(node.Node, "start_api_server"),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # in case Ray was imported earlier
        ):
            yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A Python program that has called `ray.init` itself keeps its own cluster."""
    with confined(), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            options: dict[str, object] = {}
            if address == LOCAL:
                # Other users of this machine can reach the loopback address too.
                os.environ.setdefault("RAY_AUTH_MODE", "token")
                os.environ.setdefault("RAY_AUTH_TOKEN", _token())
                # Ray's files may hold cases, so they go with the cluster. Its sockets there need a short path.
                parent = os.environ.get("RAY_TMPDIR") or ("/tmp" if os.name == "posix" else None)
                folder = stack.enter_context(tempfile.TemporaryDirectory("", "ray-", parent, True))
                options = {
                    "include_dashboard": False,
                    "object_store_memory": _OBJECT_STORE_BYTES,
                    "resources": {"TPU": 0},  # on finding one, Ray would ask a metadata address about it
                    "_temp_dir": folder,
                }
            stack.callback(ray.shutdown)
            try:
                ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)
            except Exception as error:  # Ray raises many kinds
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                if address == LOCAL:
                    raise SetupError(f"Ray cannot start ({cause}). Run without --ray.") from error
                raise SetupError(
                    f"The Ray cluster at {address} cannot be joined ({cause}). Check `ray status`, and run offeval on "
                    "one of the cluster's machines."
                ) from error
        yield


@cache
def _token() -> str:
    """Ray reads it only once in a process."""
    return secrets.token_hex(32)
