"""A local GGUF model under test, on the same batched engine as the judge."""

from collections.abc import Sequence

from offeval.backends.generation import Job, ModelError
from offeval.core.cases import Case, Target
from offeval.core.settings import Settings
from offeval.models.language import LocalLanguageModel
from offeval.targets.base import Provider

DEFAULT_MAX_TOKENS = 512


class GgufProvider(Provider):
    def __init__(self, model: LocalLanguageModel, settings: Settings) -> None:
        super().__init__("gguf", model.name)
        self._model = model
        self._settings = settings

    def respond(self, cases: Sequence[Case]) -> list[Case]:
        answers = self._model.run([self._job(case) for case in cases])
        return [
            self._unanswered(case, f"{answer.reason} Shorten the prompt, or lower --max-tokens.")
            if isinstance(answer, ModelError)
            else self._answered(case, answer[0])
            for case, answer in zip(cases, answers, strict=True)
        ]

    def _job(self, case: Case) -> Job:
        target = case.target or Target()
        limit = self._settings.max_tokens or target.max_tokens or min(DEFAULT_MAX_TOKENS, self._model.window // 2)
        return Job(case.prompt, (target.seed or 0,), limit, target.temperature or 0.0)
