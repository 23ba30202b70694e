"""What each kind of panel question with no reference holds a response to."""

from dataclasses import replace

from offeval.checks.base import Task
from offeval.core.expectations import ContextAdherence, InstructionAdherence, PanelQuestion, Rubric
from offeval.judges.requests import JudgeRequest
from offeval.text.sentences import sentences

LACKS = {
    "context_adherence": "documents: give a `context`, or put them in the prompt",
    "instruction_adherence": "instructions: give a system prompt or a question",
}


def brief_for(task: Task[PanelQuestion]) -> JudgeRequest:
    """Its standard is blank if the case lacks what `LACKS` names."""
    case, expectation = task.case, task.expectation
    brief = JudgeRequest(expectation.type, task.response, question=case.conversation)  # type: ignore[arg-type]
    match expectation:
        case Rubric():
            brief = replace(brief, standard=expectation.rubric)
        case ContextAdherence(context=()):
            given = sentences("\n".join(message.content for message in case.prompt if message.role != "assistant"))
            documents = "\n".join(sentence for sentence in given if not sentence.endswith("?"))  # asking backs nothing
            brief = replace(brief, standard=documents, question=" ".join(s for s in given if s.endswith("?")))
        case ContextAdherence():
            brief = replace(brief, standard="\n\n".join(expectation.context), question=case.question or "")
        case InstructionAdherence():
            rules = case.system_prompt or next((m.content for m in case.prompt if m.role == "user"), "")
            brief = replace(brief, standard=rules, question="" if rules == brief.question else brief.question)
    return brief
