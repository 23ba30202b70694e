"""One module for each kind of check, listed in `registry`. A check scores a batch, and knows no file or terminal."""
