"""Checks that need no model: pure functions from a response and an expectation to a verdict."""
