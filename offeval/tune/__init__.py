"""`offeval tune`: trains a verifier further on the user's right and wrong answers, and installs it if it is better."""
