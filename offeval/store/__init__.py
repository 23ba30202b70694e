"""What offeval keeps on disk: models, the cache, the reference index and runs."""
