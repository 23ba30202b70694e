"""Which kind of judge a model makes."""

from offeval.judges.base import Judge
from offeval.judges.chat import ChatJudge
from offeval.judges.starter import StarterJudge
from offeval.judges.t5 import T5Judge
from offeval.models.language import LanguageModel


def judge_for(model: LanguageModel) -> Judge:
    if model.adapter:
        return StarterJudge(model, model.adapter)
    return ChatJudge(model) if model.is_chat else T5Judge(model)
