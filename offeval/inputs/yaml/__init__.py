"""What scenario files and the settings file share: YAML that remembers its lines, and its validation."""
