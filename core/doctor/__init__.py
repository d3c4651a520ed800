"""This package checks a run before and during training, and explains its problems. It never imports torch."""
