"""One module for each kind of expectation. A check takes a batch and returns a batch, and knows no file or terminal."""
