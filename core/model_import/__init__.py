"""This package imports an SB3 `model.zip` that was trained outside Reins, as a run."""
