"""A run's settings: `offeval.yaml`, with flags or Python's arguments laid over it."""
