"""Stored results, the dataset that gathers them, and the rates fitted to it."""
