"""What each kind of panel question holds a response to."""

from dataclasses import replace

from offeval.checks.task import Task
from offeval.expectations import Adherence, ContextAdherence, Correctness, InstructionAdherence, PanelQuestion, Rubric
from offeval.judging.briefs import Brief
from offeval.text.relevance import recall
from offeval.text.sentences import sentences

LACKS = {
    "context_adherence": "documents: give a `context`, or put them in the prompt",
    "instruction_adherence": "instructions: give a system prompt or a question",
}


def briefs_for(task: Task[PanelQuestion]) -> list[Brief]:
    """One for each reference, the likeliest first. None if the case lacks what `LACKS` names."""
    case, expectation = task.case, task.expectation
    brief = Brief(expectation.type, task.response, question=case.conversation)  # type: ignore[arg-type]
    match expectation:
        case Adherence():
            # Earlier turns may state the answer, and the judge would credit the response with it.
            brief = replace(
                brief, question=case.question or "", criteria=expectation.criteria or "", strict=expectation.strict
            )
            references = sorted(task.references, key=lambda reference: -recall(reference, task.response))
            return [replace(brief, standard=reference) for reference in references]
        case Correctness():
            return [brief]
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
    return [brief] if brief.standard.strip() else []
