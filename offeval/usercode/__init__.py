"""Finds and calls the user's Python functions. Only a flag, the settings file or an entry point can name one."""

from offeval.usercode.calling import call, was_left_running
from offeval.usercode.loading import load_function

__all__ = ["call", "load_function", "was_left_running"]
