"""Importing an SB3 `model.zip` from elsewhere as a run."""
