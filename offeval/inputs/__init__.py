"""Scenario files, datasets and settings. They are validated here, once; what leaves is immutable."""
