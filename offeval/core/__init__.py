"""The values that everything shares (cases, expectations, results, settings, errors), and general helpers."""
