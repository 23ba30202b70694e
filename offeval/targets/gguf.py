"""A local GGUF model under test, on the same batched engine as the judge."""

from collections.abc import Callable, Sequence

from offeval.backends.generation import Job, ModelError
from offeval.core.cases import Case, Target
from offeval.core.settings import Settings
from offeval.models.language import LocalLanguageModel
from offeval.targets.base import Provider, seed_of

DEFAULT_MAX_TOKENS = 512


class GgufProvider(Provider):
    def __init__(self, model: LocalLanguageModel, settings: Settings, notice: Callable[[str], None]) -> None:
        super().__init__("gguf", model.name)
        self._model = model
        self._settings = settings
        self._notice = notice

    def respond(self, cases: Sequence[Case]) -> list[Case]:
        answers = self._model.run_anew([self._job(case) for case in cases])
        return [
            self._unanswered(case, f"{answer.reason} Shorten the prompt, or lower --max-tokens.")
            if isinstance(answer, ModelError)
            else self._answered(case, answer[0])
            for case, answer in zip(cases, answers, strict=True)
        ]

    def _job(self, case: Case) -> Job:
        target = case.target or Target()
        limit = self._settings.max_tokens or target.max_tokens or min(DEFAULT_MAX_TOKENS, self._model.window // 2)
        if case.repeat and not target.temperature:
            self._notice(
                f"{self.model} is asked at temperature 0, so its attempts will be alike. To see how its answers vary, "
                "give the scenario a `temperature`."
            )
        return Job(case.prompt, (seed_of(case, 0) or 0,), limit, target.temperature or 0.0)
