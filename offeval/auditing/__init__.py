"""What `offeval audit` does: collects references, finds the close pairs, and settles those with a model."""
