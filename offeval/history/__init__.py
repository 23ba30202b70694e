"""Saved runs: writing them, finding them, and reading them back."""
