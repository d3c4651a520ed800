"""Checks before a run, the watch kept during it, and the findings of both. Nothing here imports torch."""
