"""`--ray`: the pipeline's batches, scored by the workers of a Ray cluster."""
