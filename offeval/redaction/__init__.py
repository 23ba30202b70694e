"""Finds secrets and personal data, and hides them in everything that is written."""
