"""Imports the function that a reference names."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from offeval.core.errors import SetupError, describe
from offeval.usercode.folder import users_folder


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """From `package.module:function` or `path/file.py:function`."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise SetupError(f"`{reference}` does not name a function. Write it as module:function.")
    roots = [Path.cwd(), folder.absolute()]
    _add_to_path(*roots)
    file = next((root / module for root in roots if (root / module).exists()), roots[0] / module)
    try:
        with users_folder():
            function: Any = _import_file(file) if module.endswith(".py") else importlib.import_module(module)
            for attribute in name.split("."):
                function = getattr(function, attribute)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise SetupError(f"`{reference}` cannot be loaded ({describe(error)}). Check its name.") from error
    if not callable(function):
        raise SetupError(f"`{reference}` is not a function. Name one.")
    return function  # type: ignore[no-any-return]


def _add_to_path(*folders: Path) -> None:
    sys.path[:0] = [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in sys.path]


@cache
def _import_file(path: Path) -> ModuleType:
    """Under a name of its own: two files called checks.py are two modules."""
    _add_to_path(path.parent)
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{len(sys.modules)}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
