"""People's verdicts, which overrule the models' for one question, reference and response."""
