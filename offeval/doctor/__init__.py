"""`offeval doctor`. Nothing here contacts a server, loads a model or runs the user's code."""
