"""The models of one run, as the checks see them: found by name, cached, and loaded only when they must run."""
