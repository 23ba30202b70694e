"""What `offeval doctor` examines. Nothing here contacts a server, loads a model or runs the user's code."""
