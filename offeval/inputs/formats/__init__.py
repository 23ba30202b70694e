"""One reader for each format of dataset. `registry` has the table of them."""
