"""Turns rows into cases, whatever format they were read from."""
