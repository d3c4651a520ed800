"""This package attaches Reins to a model that a user's own script builds and trains."""
