"""A run records these. Raise one whenever its prompts, or the way their answers are combined, change."""

PROMPT_VERSIONS = {
    "contradiction": 3,
    "similarity": 1,
    "adherence": 3,
    "screen": 2,
    "llm_grader": 1,
    "correctness": 1,
    "context_adherence": 1,
    "instruction_adherence": 1,
}
