"""Where a response comes from when none is recorded: a GGUF model, a server, a function or a command."""
