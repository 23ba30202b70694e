"""`offeval audit`: finds duplicate, conflicting and unusable references."""
