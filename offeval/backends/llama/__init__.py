"""GGUF models on llama.cpp: writing them, loading them, and decoding many sequences at once."""
