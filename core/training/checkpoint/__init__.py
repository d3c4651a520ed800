"""This package saves checkpoints, and restores models from them."""
