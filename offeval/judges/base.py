"""One interface to every kind of judge: a chat model, local or hosted; the starter judge; and any other T5."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from offeval.backends.generation import Adapter, Completion, ModelError
from offeval.judges import chat as chat_prompts
from offeval.judges import starter as starter_prompts
from offeval.judges import t5 as t5_prompts
from offeval.judges.requests import JudgeRequest, Prompt
from offeval.judges.votes import Answers, Rating, Votes, ask, count_votes, ratings_of, run_in_parts, seeds_for
from offeval.models.language import LanguageModel


class Judge(ABC):
    uses_findings = False
    """Whether an adherence request must come with the verifier's."""
    can_relax = True
    """Whether `criteria` can make it accept more."""

    def __init__(self, model: LanguageModel) -> None:
        self.model = model

    @abstractmethod
    def shown(self, request: JudgeRequest) -> JudgeRequest:
        """The request with its texts as this judge is to read them."""

    @abstractmethod
    def vote(self, requests: Sequence[JudgeRequest], votes: int) -> list[Votes | ModelError]:
        """On requests that have been through `shown`. A vote is one verdict on a whole request."""

    @abstractmethod
    def rate(self, requests: Sequence[JudgeRequest]) -> list[Rating | ModelError]: ...


class ChatJudge(Judge):
    def shown(self, request: JudgeRequest) -> JudgeRequest:
        return chat_prompts.prepared(request)

    def vote(self, requests: Sequence[JudgeRequest], votes: int) -> list[Votes | ModelError]:
        answers = run_in_parts(
            self.model, requests, chat_prompts.prompts, lambda b: chat_prompts.vote_job(b, seeds_for(b, votes))
        )
        return [each if isinstance(each, ModelError) else count_votes(each, len(each)) for each in answers]

    def rate(self, requests: Sequence[JudgeRequest]) -> list[Rating | ModelError]:
        return ratings_of(
            run_in_parts(self.model, requests, chat_prompts.prompts, lambda b: chat_prompts.vote_job(b, (0,), 0.0))
        )


class T5Judge(Judge):
    """It follows no examiner's instructions, and is asked about entailment, one part of the texts at a time."""

    can_relax = False

    def shown(self, request: JudgeRequest) -> JudgeRequest:
        return t5_prompts.prepared(request)

    def vote(self, requests: Sequence[JudgeRequest], votes: int) -> list[Votes | ModelError]:
        return [each if isinstance(each, ModelError) else count_votes(*each) for each in self._answers(requests, votes)]

    def rate(self, requests: Sequence[JudgeRequest]) -> list[Rating | ModelError]:
        return ratings_of(run_in_parts(self.model, requests, t5_prompts.prompts, t5_prompts.one_pass_job))

    def _answers(self, requests: Sequence[JudgeRequest], votes: int) -> list[tuple[Answers, int] | ModelError]:
        """It errs more with every part that it must approve, so it votes on the one that it doubts most.

        It also talks itself into a yes. So each vote asks twice, with reasoning and without, and needs a yes to both.
        """
        ratings = self.rate(requests)
        doubtful = [[] if isinstance(rating, ModelError) else [rating.prompt] for rating in ratings]
        reasoned = ask(self.model, doubtful, lambda prompt: t5_prompts.vote_job(prompt, seeds_for(prompt, votes)))

        def both(rating: Rating | ModelError, answers: Answers | ModelError) -> tuple[Answers, int] | ModelError:
            if isinstance(rating, ModelError):
                return rating
            if isinstance(answers, ModelError):
                return answers
            direct = replace(rating.prompt, scores=(1, 0), names=())
            answer = Completion(t5_prompts.objection(rating.part), True, (rating.value, 1 - rating.value))
            return [*answers, (direct, [answer] * votes)], rating.parts

        return list(map(both, ratings, reasoned))


class StarterJudge(T5Judge):
    """With its adapter, it votes on adherence with the findings in view."""

    uses_findings = True

    def __init__(self, model: LanguageModel, adapter: Adapter) -> None:
        super().__init__(model)
        self._adapter = adapter

    def shown(self, request: JudgeRequest) -> JudgeRequest:
        # The verifier reads for it what its own vocabulary lacks.
        return (
            replace(request, reference="", response="", question="") if _is_plain(request) else super().shown(request)
        )

    def vote(self, requests: Sequence[JudgeRequest], votes: int) -> list[Votes | ModelError]:
        def prompts(request: JudgeRequest, window: int) -> list[Prompt]:
            return [starter_prompts.prompt(request.findings, window)] if request.findings else []

        trained = run_in_parts(
            self.model, requests, prompts, lambda b: starter_prompts.vote_job(b, seeds_for(b, votes), self._adapter)
        )
        # `strict`, `criteria` and the other questions are beyond its training, and are put as to any T5.
        further = iter(self._answers([request for request in requests if not _is_plain(request)], votes))

        def panel(request: JudgeRequest, own: Answers | ModelError) -> Votes | ModelError:
            rest = ([], 1) if _is_plain(request) else next(further)
            if isinstance(own, ModelError):
                return own
            return (
                rest
                if isinstance(rest, ModelError)
                else count_votes([*own, *rest[0]], rest[1], quotes=_is_plain(request))
            )

        return list(map(panel, requests, trained))


def _is_plain(request: JudgeRequest) -> bool:
    return request.findings is not None and not (request.strict or request.criteria)


def judge_for(model: LanguageModel) -> Judge:
    if model.adapter:
        return StarterJudge(model, model.adapter)
    return ChatJudge(model) if model.is_chat else T5Judge(model)
