"""Searches among many embeddings, with FAISS."""
