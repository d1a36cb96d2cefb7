"""Algorithms, one to a file."""
