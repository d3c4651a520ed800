"""Saving a checkpoint, and restoring a model from one."""
