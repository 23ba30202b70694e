"""Plain functions on text, shared by the checks and the backends."""
