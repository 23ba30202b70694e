"""JavaScript's strings and regular expressions, which scenario files are written for.

`patterns.compile_pattern` has `translation` rewrite a pattern for the `regex` library, which can stop a search in time.
The `regress` library reads JavaScript's syntax itself, but cannot stop, and sees an emoji as one character without the
`u` flag, so its verdicts differ from JavaScript's.
"""
