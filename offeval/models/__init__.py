"""The catalog, the store on disk, and the models of a run: found by name, cached, and loaded when they must run."""
