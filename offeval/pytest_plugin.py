"""pytest loads this in every project that has offeval installed, so it imports little until it meets a scenario."""

from __future__ import annotations

import re
from fnmatch import fnmatch
from pathlib import Path

import pytest

_SEARCHED_BYTES = 1_000_000
_CASES = re.compile(rb"""(?:^|\A\xef\xbb\xbf|\A\s*\{.*?)["']?cases["']?\s*:""", re.MULTILINE)
_EXPECTED = re.compile(rb"""\bexpected["']?\s*:""")
_TYPE = re.compile(rb"""\btype["']?\s*:\s*["']?(\w+)""")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("offeval").addoption(
        "--offeval-config", metavar="FILE", help="offeval's settings. Default: offeval.yaml, here or in the rootdir."
    )
    parser.getgroup("offeval").addoption(
        "--offeval-repeat", type=int, metavar="N", help="Ask the model under test N times for each case."
    )
    parser.addini(
        "offeval_scenarios",
        "Globs, from the rootdir, of the YAML files that are offeval scenarios. Default: those that look like one.",
        type="args",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "offeval: a case of an offeval scenario file")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml") or not _is_scenario(file_path, parent.session):
        return None
    from offeval.pytest_items import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)


if not hasattr(pytest, "version_tuple"):  # before pytest 7 this hook had other arguments, and pytest would not start
    del pytest_collect_file


def _is_scenario(path: Path, session: pytest.Session) -> bool:
    is_named = session.isinitpath(path)
    if (globs := session.config.getini("offeval_scenarios")) and not is_named:
        root = session.config.rootpath
        return path.is_relative_to(root) and any(fnmatch(path.relative_to(root).as_posix(), glob) for glob in globs)
    try:
        with path.open("rb") as file:
            text = file.read(_SEARCHED_BYTES)
    except OSError:
        return False
    # Other tools' files have `cases` and `expected` too.
    return bool(_CASES.search(text) and _EXPECTED.search(text) and (is_named or _has_our_types(text)))


def _has_our_types(text: bytes) -> bool:
    from offeval.checks.registry import ALIASES, CHECKS

    return any(name.decode() in (*CHECKS, *ALIASES, "combined") for name in _TYPE.findall(text))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """The notes travel on the tests' reports, which is how they get here from xdist's workers."""
    reports = (
        report for outcome in ("passed", "failed", "error") for report in terminalreporter.stats.get(outcome, ())
    )
    notes = (note for report in reports for key, note in getattr(report, "user_properties", ()) if key == "offeval")
    if lines := dict.fromkeys(notes):
        terminalreporter.section("offeval")
        for line in lines:
            terminalreporter.line(line)
