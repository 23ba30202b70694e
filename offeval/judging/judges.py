"""One interface to every kind of judge: a chat model, local or hosted; the starter judge; and any other T5."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from offeval.backends.generation import Adapter, Failure, Sample
from offeval.judging import chat_prompts, starter_prompts, t5_prompts
from offeval.judging.briefs import Ballot, Brief
from offeval.judging.hearing import Heard, Panel, Rating, ask, hear, panel_of, ratings_of, seeds_for
from offeval.toolkit.language import LanguageModel


class Judge(ABC):
    uses_findings = False
    """Whether an adherence brief must come with the verifier's."""
    can_relax = True
    """Whether `criteria` can make it accept more."""

    def __init__(self, model: LanguageModel) -> None:
        self.model = model

    @abstractmethod
    def shown(self, brief: Brief) -> Brief:
        """The brief with its texts as this judge is to read them."""

    @abstractmethod
    def vote(self, briefs: Sequence[Brief], votes: int) -> list[Panel | Failure]:
        """On briefs that have been through `shown`. A vote is one verdict on a whole brief."""

    @abstractmethod
    def rate(self, briefs: Sequence[Brief]) -> list[Rating | Failure]: ...


class ChatJudge(Judge):
    def shown(self, brief: Brief) -> Brief:
        return chat_prompts.prepared(brief)

    def vote(self, briefs: Sequence[Brief], votes: int) -> list[Panel | Failure]:
        heard = hear(self.model, briefs, chat_prompts.ballots, lambda b: chat_prompts.vote_job(b, seeds_for(b, votes)))
        return [each if isinstance(each, Failure) else panel_of(each, len(each)) for each in heard]

    def rate(self, briefs: Sequence[Brief]) -> list[Rating | Failure]:
        return ratings_of(hear(self.model, briefs, chat_prompts.ballots, lambda b: chat_prompts.vote_job(b, (0,), 0.0)))


class T5Judge(Judge):
    """It follows no examiner's instructions, and is asked about entailment, one part of the texts at a time."""

    can_relax = False

    def shown(self, brief: Brief) -> Brief:
        return t5_prompts.prepared(brief)

    def vote(self, briefs: Sequence[Brief], votes: int) -> list[Panel | Failure]:
        return [each if isinstance(each, Failure) else panel_of(*each) for each in self._heard(briefs, votes)]

    def rate(self, briefs: Sequence[Brief]) -> list[Rating | Failure]:
        return ratings_of(hear(self.model, briefs, t5_prompts.ballots, t5_prompts.glance_job))

    def _heard(self, briefs: Sequence[Brief], votes: int) -> list[tuple[Heard, int] | Failure]:
        """It errs more with every part that it must approve, so it votes on the one that it doubts most.

        It also talks itself into a yes. So each vote asks twice, with reasoning and without, and needs a yes to both.
        """
        ratings = self.rate(briefs)
        doubtful = [[] if isinstance(rating, Failure) else [rating.ballot] for rating in ratings]
        reasoned = ask(self.model, doubtful, lambda ballot: t5_prompts.vote_job(ballot, seeds_for(ballot, votes)))

        def both(rating: Rating | Failure, heard: Heard | Failure) -> tuple[Heard, int] | Failure:
            if isinstance(rating, Failure):
                return rating
            if isinstance(heard, Failure):
                return heard
            direct = replace(rating.ballot, merits=(1, 0), names=())
            answer = Sample(t5_prompts.objection(rating.part), True, (rating.value, 1 - rating.value))
            return [*heard, (direct, [answer] * votes)], rating.parts

        return list(map(both, ratings, reasoned))


class StarterJudge(T5Judge):
    """With its adapter, it votes on adherence with the findings in view."""

    uses_findings = True

    def __init__(self, model: LanguageModel, adapter: Adapter) -> None:
        super().__init__(model)
        self._adapter = adapter

    def shown(self, brief: Brief) -> Brief:
        # The verifier reads for it what its own vocabulary lacks.
        return replace(brief, standard="", response="", question="") if _is_plain(brief) else super().shown(brief)

    def vote(self, briefs: Sequence[Brief], votes: int) -> list[Panel | Failure]:
        def ballots(brief: Brief, window: int) -> list[Ballot]:
            return [starter_prompts.ballot(brief.findings, window)] if brief.findings else []

        trained = hear(
            self.model, briefs, ballots, lambda b: starter_prompts.vote_job(b, seeds_for(b, votes), self._adapter)
        )
        # `strict`, `criteria` and the other questions are beyond its training, and are put as to any T5.
        further = iter(self._heard([brief for brief in briefs if not _is_plain(brief)], votes))

        def panel(brief: Brief, own: Heard | Failure) -> Panel | Failure:
            rest = ([], 1) if _is_plain(brief) else next(further)
            if isinstance(own, Failure):
                return own
            return rest if isinstance(rest, Failure) else panel_of([*own, *rest[0]], rest[1], quotes=_is_plain(brief))

        return list(map(panel, briefs, trained))


def _is_plain(brief: Brief) -> bool:
    return brief.findings is not None and not (brief.strict or brief.criteria)


def judge_for(model: LanguageModel) -> Judge:
    if model.adapter:
        return StarterJudge(model, model.adapter)
    return ChatJudge(model) if model.is_chat else T5Judge(model)
