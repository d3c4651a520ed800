"""Follows a model that a user's own script builds and trains."""
