"""The checks that need no model."""
