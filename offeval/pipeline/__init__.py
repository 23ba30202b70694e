"""A run: read cases, get responses, run checks in batches, record. Start with `flow`."""
