"""The verifier: a trained encoder that says what a response does with each fact of its reference."""
