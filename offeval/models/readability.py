"""Turns text that a model cannot read into an error, wherever it could decide the verdict."""

from collections.abc import Iterable

from offeval.models.base import CachedModel
from offeval.text.readability import foreign_sentence, hidden_difference, illegible_passage

_READS_MORE = {
    "judge": "Run `offeval models pull Qwen3-4B-Instruct-2507` for a judge that reads more; choose it with --judge.",
    "embedder": (
        "For other languages, run `offeval models pull paraphrase-multilingual-MiniLM-L12-v2` and choose it with "
        "--embedder and `mode: embedding`."
    ),
    "verifier": (
        "Run `offeval models pull Qwen3-4B-Instruct-2507` for a judge that reads more, and choose it with --judge. "
        "For similarity, `mode: embedding` needs no verifier."
    ),
}


class Readability:
    """What one model cannot read in one batch."""

    def __init__(self, model: CachedModel, texts: Iterable[str]) -> None:
        self._model = model
        characters = "".join(set().union(*texts))
        self._illegible = model.illegible_characters([characters, characters.casefold()])
        self._problems: dict[str, str | None] = {}

    def unreadable(self, *texts: str) -> str | None:
        """Why no verdict on these texts would mean anything, if that is so."""
        for text in texts:
            if text not in self._problems:
                self._problems[text] = self._problem(text)
            if problem := self._problems[text]:
                return problem
        return None

    def unreadable_difference(self, reference: str, response: str) -> str | None:
        """Why a pass would be unsafe, if the texts differ just where the model cannot read."""
        if difference := hidden_difference(reference, response, self._illegible):
            ours, theirs = (f'"{words}"' if words else "nothing" for words in difference)
            return self._message(f"tell {ours} in the reference from {theirs} in the response")
        return None

    def _problem(self, text: str) -> str | None:
        if passage := illegible_passage(text, self._illegible):
            return self._message(f'read "{passage}"')
        if self._model.english_only and (sentence := foreign_sentence(text)):
            return self._message(f'read "{sentence}", which is not English')
        return None

    def _message(self, task: str) -> str:
        return f"{self._model.name} cannot {task}. {_READS_MORE[self._model.use.role]}"
