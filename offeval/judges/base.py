"""What every kind of judge can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from offeval.backends.generation import ModelError
from offeval.judges.requests import JudgeRequest
from offeval.judges.votes import Rating, Votes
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
