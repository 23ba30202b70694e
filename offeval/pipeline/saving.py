"""Saves a run as it goes: what it was made from, and what to do if it stops short."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from offeval.core.cases import Suite, Target
from offeval.core.errors import OffevalError, SetupError
from offeval.core.files import sha256_of
from offeval.core.settings import Settings
from offeval.history.description import InputFile, RunSetup, SourceFile, recorded_settings
from offeval.history.writer import RunWriter, new_id
from offeval.judges.versions import PROMPT_VERSIONS

_FREE_CONNECTION = ("api_key", "timeout", "max_retries")
_SLOW_HASH_ROUNDS = 200_000


def begin(suites: Sequence[Suite], settings: Settings, setup: RunSetup) -> RunWriter:
    run_id = new_id()
    return RunWriter.create(run_id, setup, digest(suites, settings, run_id))


@contextmanager
def until_delivered(writer: RunWriter, total: int, notice: Callable[[str], None]) -> Iterator[None]:
    """The run can be resumed unless this block ends well. Whatever stops it is told with the way on."""

    def advice() -> str:
        kept = f"{writer.count:,} of {total:,} results are saved in {writer.folder}."
        way_on = " To finish, run the same command with --resume."
        return kept + way_on if can_be_resumed(writer.description) else kept

    with closing(writer):
        try:
            yield
        except KeyboardInterrupt:
            notice(f"Interrupted. {advice()}")
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise SetupError(f"{place}{error.strerror or error}. {advice()}") from error
        except OffevalError:
            if writer.count:
                notice(advice())
            raise
        writer.complete()


def describe(suites: Sequence[Suite], settings: Settings) -> RunSetup:
    return RunSetup(
        label=settings.label,
        redacted=any(case.redaction for suite in suites for case in suite.examples),
        inputs=tuple(InputFile(suite.source, _sha256(suite.source), suite.size) for suite in suites),
        responses=SourceFile(settings.responses, _sha256(settings.responses)) if settings.responses else None,
        settings=recorded_settings(settings),
        prompt_versions=dict(PROMPT_VERSIONS),
    )


def can_be_resumed(setup: RunSetup) -> bool:
    """Only a file can be shown not to have changed, and only a function that has a name can be found again."""
    return all(file.sha256 for file in setup.files) and setup.settings["function"] is not True


def digest(suites: Sequence[Suite], settings: Settings, run_id: str) -> str:
    """Of what `describe` leaves out: secrets, and whatever a scenario takes from the environment or other files."""
    cases = [case for suite in suites for case in suite.examples]
    given = [
        (c.id, c.suite, c.expectations, c.prompt, c.response, c.tags, _asked(c.target), c.redaction) for c in cases
    ]
    text = json.dumps([settings.command, settings.redaction, given], default=_values)
    is_secret = settings.command or any(case.redaction for case in cases)
    return hashlib.pbkdf2_hmac("sha256", text.encode(), run_id.encode(), _SLOW_HASH_ROUNDS if is_secret else 1).hex()


def _asked(target: Target | None) -> Target | None:
    """Without its key and its patience, which may be mended before a run is resumed."""
    if target is None:
        return None
    connection = {name: value for name, value in target.connection.items() if name not in _FREE_CONNECTION}
    return replace(target, connection=connection)


def _values(value: Any) -> Any:
    """Of a dataclass, without its name or its fields', so that renaming one changes no digest."""
    if not is_dataclass(value):  # Python may put anything in a custom check's `config`
        return sorted(map(ascii, value)) if isinstance(value, Set) else ascii(value)
    return [getattr(value, "type", None), *(getattr(value, field.name) for field in fields(value))]


def _sha256(source: str) -> str | None:
    return sha256_of(Path(source)) if source != "-" and Path(source).is_file() else None
