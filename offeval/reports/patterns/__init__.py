"""Groups a run's failures by kind and by topic."""
