"""A run records these. Raise one whenever its prompts, or the way their answers are combined, change."""

PROMPT_VERSIONS = {
    "verifier": 1,
    "similarity": 1,
    "adherence": 4,
    "llm_grader": 2,
    "correctness": 2,
    "context_adherence": 2,
    "instruction_adherence": 2,
}
