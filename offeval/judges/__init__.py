"""One interface to every kind of judge: what it is asked, in which words, and how its votes are counted."""
